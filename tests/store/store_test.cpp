#include "store/store.h"

#include <gmock/gmock.h>

#include <random>

#include "base/json.h"
#include "core/codec.h"
#include "core/metric_table.h"
#include "store/database.h"
#include "store/format.h"

namespace trainmark {
namespace {

trainmark::Run run_with(size_t attempts, std::mt19937& random) {
  trainmark::Run run{.info = {.name = "it's; DROP TABLE runs", .argv = {"sweep", "é \"x\""}}};
  run.suite.workloads.push_back({.name = "w", .what = CommandWorkload{"/"}});
  run.suite.add({.name = "../../t", .parameters = {{"variation", "--a 'b'"}}, .command = "true"});
  std::uniform_real_distribution<double> any(1e-9, 1e9);
  for (size_t i = 0; i < attempts; ++i) {
    run.attempts.push_back(
        {.trial = run.suite.trials[0],
         .outcome = static_cast<Outcome>(1 + random() % 11),
         .seconds = Seconds(any(random) / 1e9),
         .metrics = {standard_metric("loss", any(random)), standard_metric("mfu", std::nullopt)},
         .steps = {any(random), any(random)}});
  }
  return run;
}

struct StoreTest : testing::Test {
  TemporaryFolder folder;
  std::mt19937 random{1};
  Store store{folder.path()};

  RunFolder add(size_t attempts) {
    trainmark::Run run = run_with(attempts, random);
    return store.add(run);
  }
};

TEST_F(StoreTest, ARunComesBackToTheLastDigit) {
  for (size_t attempts = 0; attempts < 12; ++attempts) {
    trainmark::Run run = run_with(attempts, random);
    const trainmark::Run read = store.add(run).read();
    EXPECT_EQ(Json(read.attempts), Json(run.attempts));
    EXPECT_EQ(Json(read.suite), Json(run.suite));
    EXPECT_EQ(Json(read.info), Json(run.info));
  }
}

TEST_F(StoreTest, AnIdIsNeverUsedTwice) {
  add(1);
  store.remove(add(1));
  EXPECT_EQ(add(1).id(), "3");
  EXPECT_EQ(store.find("last").id(), "3");
  EXPECT_EQ(store.find("it's; DROP TABLE runs").id(), "3");
  EXPECT_THROW(static_cast<void>(store.find("2")), InputError);
  EXPECT_THROW(static_cast<void>(store.find("../runs/1")), InputError);
}

TEST_F(StoreTest, ALostOrDamagedIndexIsRebuiltFromTheFolders) {
  add(3);
  write_file(folder.path() / "index.sqlite", std::string(5000, 'x'));
  EXPECT_EQ(Store(folder.path()).list().at(0).attempts, 3);
  std::filesystem::remove(folder.path() / "index.sqlite");
  EXPECT_EQ(Store(folder.path()).list().at(0).attempts, 3);
  Database index(folder.path() / "index.sqlite");
  EXPECT_EQ(index.run("SELECT COUNT(*) FROM metrics WHERE name = 'loss'")[0][0], "3");
}

TEST_F(StoreTest, ALockedIndexLosesNothing) {
  add(1);
  {
    Database other(folder.path() / "index.sqlite");
    other.script("BEGIN EXCLUSIVE");
    add(2);
    EXPECT_EQ(store.list().size(), 2);
  }
  EXPECT_EQ(Store(folder.path()).list().at(1).attempts, 2);
}

TEST_F(StoreTest, ADamagedAttemptIsLeftOutAndTheOthersStay) {
  const RunFolder run = add(3);
  write_file(Path(run.read().attempts[1].folder) / "attempt.json", "{\"trial\": {\"na");
  EXPECT_EQ(run.read().attempts.size(), 2);
}

TEST_F(StoreTest, OnlyOneEngineOwnsARun) {
  const RunFolder run = add(1);
  const Descriptor lock = run.own();
  EXPECT_THROW(static_cast<void>(run.own()), InputError);
  EXPECT_THROW(store.remove(run), InputError);
}

TEST_F(StoreTest, MigrationsRunInOrderAndGoOnAfterAFailure) {
  add(1);
  std::string done;
  const Migration first = [&](const Path&) { done += "a"; };
  const Migration second = [&](const Path&) { done += "b"; };
  const Migration broken = [](const Path&) { throw Error("disk full"); };
  EXPECT_THROW(upgrade_store(folder.path(), {first, broken}), Error);
  upgrade_store(folder.path(), {first, second});
  upgrade_store(folder.path(), {first, second});
  EXPECT_EQ(done, "ab");
  EXPECT_THROW(Store{folder.path()}, InputError);  // It is newer now than this program.
}

TEST_F(StoreTest, SomeoneElsesRunsFolderIsNotTakenOver) {
  make_folder(folder.path() / "runs" / "1");
  EXPECT_THROW(add(1), InputError);
}

}  // namespace
}  // namespace trainmark
