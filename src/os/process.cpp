#include "os/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process_tree.h"
#include "os/signals.h"

namespace trainmark {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::map<std::string, std::string> variables_of(const Program& program) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      variables.emplace(std::string(*entry, equals - *entry), equals + 1);
    }
  }
  for (const auto& [name, value] : program.variables) variables[name] = value;
  return variables;
}

/// All that the child needs, made beforehand: after vfork it may not allocate.
struct Image {
  const Program& program;
  const char* path;
  char* const* words;
  char* const* variables;
  pid_t parent;
  volatile int failure = 0;
  volatile bool in_directory = false;
};

[[noreturn, gnu::noinline]] void become(Image& image) {
  const Program& program = image.program;
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  setsid();
  prctl(PR_SET_PDEATHSIG, program.cleans_up ? SIGTERM : SIGKILL);
  if (getppid() != image.parent) _exit(127);
  if (program.adopts_orphans) prctl(PR_SET_CHILD_SUBREAPER, 1);

  // Copies first, since one source may be another's target.
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  std::array<int, 4> sources{null, program.out, program.err, program.channel};
  for (int& fd : sources) fd = fcntl(fd >= 0 ? fd : null, F_DUPFD_CLOEXEC, 4);
  for (int target = 0; target < (program.channel >= 0 ? 4 : 3); ++target) {
    dup2(sources[target], target);
  }
  if (program.data_limit) {
    const rlimit limit{program.data_limit->count, program.data_limit->count};
    setrlimit(RLIMIT_DATA, &limit);
  }
  if (!program.cores.empty()) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (const int core : program.cores) CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  if (program.directory.empty() || chdir(program.directory.c_str()) == 0) {
    image.in_directory = true;
    execve(image.path, image.words, image.variables);
  }
  image.failure = errno;
  _exit(127);
}

/// vfork, since fork's cost grows with our memory and posix_spawn cannot set a death signal.
[[gnu::noinline]] pid_t start(Image& image) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  const pid_t pid = vfork();
  if (pid == 0) become(image);
  if (pid < 0) image.failure = errno;
  sigprocmask(SIG_SETMASK, &before, nullptr);
  return pid;
}

}  // namespace

Exit Exit::from_wait_status(int status) {
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), WTERMSIG(status)};
  return {WEXITSTATUS(status), 0};
}

std::string Exit::describe() const {
  if (signal != 0) return fmt::format("killed by signal {} ({})", signal, strsignal(signal));
  return fmt::format("exit status {}", code);
}

Process::Process(const Program& program) {
  if (program.words.empty()) throw Error("the command is empty");
  const std::string& name = program.words.front();
  const auto variables = variables_of(program);
  const auto search_path = variables.find("PATH");
  const auto path = contains(name, "/")              ? name
                    : search_path == variables.end() ? find_program(name)
                                                     : find_program(name, search_path->second);
  if (!path) throw Error(fmt::format("cannot run {}: no such program on PATH", name));

  std::vector<std::string> words = program.words;
  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [key, value] : variables) entries.push_back(fmt::format("{}={}", key, value));
  const std::vector<char*> word_pointers = pointers_to(words);
  const std::vector<char*> entry_pointers = pointers_to(entries);
  Image image{program, path->c_str(), word_pointers.data(), entry_pointers.data(), getpid()};
  pid_ = start(image);
  if (image.failure != 0) {
    if (pid_ > 0) waitpid(pid_, nullptr, 0);
    errno = image.failure;
    throw system_failure(image.in_directory || pid_ < 0 ? "cannot run " + name
                                                        : "cannot enter " + program.directory);
  }
  if (program.pauses_with_us) pass_on_suspension(pid_);
}

Process::~Process() {
  if (poll()) return;
  stop_passing_on_suspension(pid_);
  for (const pid_t descendant : descendants_of(pid_)) kill(descendant, SIGKILL);
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::optional<Exit> Process::poll() {
  if (exit_) return exit_;
  int status = 0;
  rusage used{};
  const pid_t ended = wait4(pid_, &status, WNOHANG, &used);
  if (ended == pid_) {
    exit_ = Exit::from_wait_status(status);
    // A child's figure starts at ours, so only a higher one is its own.
    rusage ours{};
    getrusage(RUSAGE_SELF, &ours);
    if (used.ru_maxrss > ours.ru_maxrss) {
      peak_resident_ = Bytes{static_cast<uint64_t>(used.ru_maxrss) * 1024};
    }
  }
  if (ended < 0 && errno == ECHILD) exit_ = Exit{128 + SIGKILL, SIGKILL};  // See end_descendants.
  if (exit_) stop_passing_on_suspension(pid_);
  return exit_;
}

void Process::signal(int number) {
  if (!poll()) kill(pid_, number);
}

Output capture(Program program, Seconds timeout) {
  std::array<Ends, 2> pipes{make_pipe(), make_pipe()};
  program.out = pipes[0].theirs.get();
  program.err = pipes[1].theirs.get();
  Process process(program);
  for (Ends& pipe : pipes) pipe.theirs.close();

  Output output;
  const std::array<std::string*, 2> texts{&output.out, &output.err};
  std::array<char, 65536> buffer;
  for (const Stopwatch watch; !output.exit && watch.elapsed() < timeout;) {
    const bool open = pipes[0].ours || pipes[1].ours;
    wait_readable({pipes[0].ours.get(), pipes[1].ours.get()}, Seconds(open ? 0.05 : 0.001));
    output.exit = process.poll();
    for (size_t i = 0; i < pipes.size(); ++i) {
      while (pipes[i].ours && watch.elapsed() < timeout) {
        const auto bytes = read_some(pipes[i].ours.get(), buffer);
        if (!bytes) break;
        if (bytes->empty()) pipes[i].ours.close();
        texts[i]->append(*bytes);
      }
    }
  }
  return output;
}

std::optional<std::string> variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::string> find_program(const std::string& name,
                                        const std::optional<std::string>& search_path) {
  const auto runnable = [](const Path& path) {
    std::error_code ignored;
    return access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path, ignored);
  };
  if (contains(name, "/")) {
    return runnable(name) ? std::optional<std::string>(std::filesystem::absolute(name))
                          : std::nullopt;
  }
  const std::string folders = search_path.value_or(variable("PATH").value_or("/usr/bin:/bin"));
  for (const std::string& folder : split(folders, ':')) {
    const Path path = Path(folder.empty() ? "." : folder) / name;
    if (runnable(path)) return std::filesystem::absolute(path);
  }
  return std::nullopt;
}

std::string own_program() {
  // The link reads "PATH (deleted)" once the program has been rebuilt or upgraded under us.
  return replace_all(std::filesystem::read_symlink("/proc/self/exe"), " (deleted)", "");
}

}  // namespace trainmark
