"""A real git repository, for the commands that look at commits."""

import subprocess


class Repository:
    """Makes the folder a repository, whose commits need none of the developer's git settings."""

    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--quiet", "--initial-branch", "main")

    def git(self, *words):
        who = ("-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", *who, *words], cwd=self.folder, text=True).strip()

    def commit(self, text, file="train.sh", subject="change"):
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / file).write_text(text + "\n")
        self.git("add", file)
        self.git("commit", "--quiet", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def of_speeds(self, *speeds):
        """A commit for each speed, whose train.sh prints it. For None or 0 the script fails."""
        return [self.commit(f"echo speed {each}" if each else "exit 3") for each in speeds]

    def files(self):
        """The content of every file outside the store, including those in .git."""
        paths = (path for path in self.folder.rglob("*") if ".trainmark" not in path.parts)
        return {path: path.read_bytes() for path in paths if path.is_file()}
