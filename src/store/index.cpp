#include "store/index.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

// The rollback journal is kept, as WAL needs shared memory that network mounts lack. Nothing waits
// for the disk, as a damaged index is rebuilt.
constexpr const char* kSchema = R"(
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
  id INTEGER PRIMARY KEY, name TEXT, kind TEXT, created REAL, info TEXT,
  attempts INTEGER, ok_attempts INTEGER, finished INTEGER, stamp TEXT);
CREATE TABLE IF NOT EXISTS attempts (
  run INTEGER, attempt TEXT, action TEXT, trial TEXT, parameters TEXT, outcome TEXT, cause TEXT,
  seconds REAL, hardware TEXT, PRIMARY KEY (run, attempt)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS metrics (
  run INTEGER, attempt TEXT, name TEXT, value REAL, unit TEXT, scope TEXT,
  PRIMARY KEY (run, attempt, name)) WITHOUT ROWID;
COMMIT;
)";

int64_t whole(const std::string& text) { return parse_integer(text).value_or(0); }

/// "JOB/NUMBER", which is also its folder under jobs/.
std::string key_of(const Path& attempt_folder) {
  return attempt_folder.parent_path().filename() / attempt_folder.filename();
}

}  // namespace

Index::Index(const std::string& path) : database_(path) {
  database_.script("PRAGMA synchronous = OFF");
  const size_t tables =
      database_.run("SELECT name FROM sqlite_master WHERE name IN ('runs', 'attempts', 'metrics')")
          .size();
  if (tables == 0) database_.script(kSchema);
  if (tables == 1 || tables == 2) throw DatabaseError("a table is gone", true);
}

void Index::check() {
  if (database_.run("PRAGMA quick_check(1)") != Database::Rows{{"ok"}}) {
    throw DatabaseError("it fails SQLite's check", true);
  }
}

void Index::insert(int64_t run, const Attempt& attempt) {
  const std::string key = key_of(attempt.folder);
  database_.run("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, NULLIF(?, ''), ?, ?)",
                {run, key, Json(attempt.action).get<std::string>(), shown_name(attempt.trial),
                 dump_json(attempt.trial.parameters), std::string(name_of(attempt.outcome)),
                 attempt.reason.cause, std::optional(attempt.seconds.count()), attempt.hardware});
  for (const Metric& metric : attempt.metrics) {
    if (!metric.value) continue;
    database_.run(
        "INSERT OR REPLACE INTO metrics VALUES (?, ?, ?, ?, ?, ?)",
        {run, key, metric.name, metric.value, metric.unit, std::string(name_of(metric.scope))});
  }
}

void Index::erase(int64_t id) {
  database_.run("DELETE FROM runs WHERE id = ?", {id});
  database_.run("DELETE FROM attempts WHERE run = ?", {id});
  database_.run("DELETE FROM metrics WHERE run = ?", {id});
}

void Index::update(const RunFolder& folder) {
  const int64_t id = whole(folder.id());
  const std::string stamp = folder.stamp();
  const RunPlan plan = folder.read_plan();
  std::set<std::string> known;
  for (auto& row : database_.run(
           "SELECT attempt FROM attempts JOIN runs ON id = run WHERE id = ? AND stamp = ?",
           {id, stamp})) {
    known.insert(std::move(row[0]));
  }

  // The folders are read before the lock is taken, since that can take long.
  bool finished = true;
  std::vector<Attempt> attempts;
  for (const Job& planned : plan.jobs) {
    const JobFolder job = folder.job(planned.id);
    finished = finished && job.findings().has_value();
    for (const std::string& name : job.attempt_names()) {
      if (known.contains(key_of(job.path() / name))) continue;
      if (auto attempt = job.read_attempt(name)) attempts.push_back(std::move(*attempt));
    }
  }

  Transaction transaction(database_);
  if (known.empty()) erase(id);
  for (const Attempt& attempt : attempts) insert(id, attempt);
  database_.run(
      "INSERT OR REPLACE INTO runs SELECT ?1, NULLIF(?2, ''), ?3, ?4, ?5, COUNT(*), "
      "TOTAL(outcome = 'ok'), ?6, ?7 FROM attempts WHERE run = ?1 AND action != 'predict'",
      {id, plan.info.name.value_or(""), Json(plan.suite.kind).get<std::string>(),
       std::optional(plan.info.created), dump_json(plan.info), int64_t{finished}, stamp});
  transaction.commit();
}

void Index::add(const RunFolder& folder, const std::vector<Attempt>& attempts) {
  Transaction transaction(database_);
  for (const Attempt& attempt : attempts) insert(whole(folder.id()), attempt);
  transaction.commit();
}

void Index::forget(int64_t id) {
  Transaction transaction(database_);
  erase(id);
  transaction.commit();
}

void Index::synchronise(const std::vector<RunFolder>& folders) {
  std::map<std::string, std::string> stamps;
  for (auto& row : database_.run("SELECT id, CASE WHEN finished THEN stamp END FROM runs")) {
    stamps[row[0]] = std::move(row[1]);
  }
  for (const RunFolder& folder : folders) {
    try {
      if (stamps[folder.id()] != folder.stamp()) update(folder);
      stamps.erase(folder.id());
    } catch (const Error& damage) {
      warn(damage.what());
    }
  }
  for (const auto& [id, stamp] : stamps) forget(whole(id));
}

std::vector<RunSummary> Index::runs() {
  std::vector<RunSummary> runs;
  for (const auto& row :
       database_.run("SELECT info, kind, attempts, ok_attempts, finished FROM runs ORDER BY id")) {
    try {
      runs.push_back({parse_json(row[0], "the index").get<RunInfo>(), Json(row[1]).get<SuiteKind>(),
                      static_cast<size_t>(whole(row[2])), static_cast<size_t>(whole(row[3])),
                      whole(row[4]) != 0});
    } catch (const std::exception& fault) {
      throw DatabaseError(fault.what(), true);
    }
  }
  return runs;
}

}  // namespace trainmark
