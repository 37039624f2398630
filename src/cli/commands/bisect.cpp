#include "base/error.h"
#include "cli/commit_flags.h"

namespace trainmark {
namespace {

int bisect_command(const Arguments& arguments) {
  const auto good = arguments.value("good");
  if (!good) throw InputError("bisect needs --good", "name a commit that was still fast");
  return measure_commits(arguments, *good, arguments.value("bad").value_or("HEAD"),
                         make_bisect_suite);
}

const Registration kBisect([] {
  return Command{
      "bisect",
      "find the commit that made a command slower",
      {},
      Flags{{"good", Takes::one, "REF", "a commit that was still fast"},
            {"bad", Takes::one, "REF", "a later one that is slow (default HEAD)"},
            {"threshold", Takes::one, "PERCENT", "the least slowdown that counts (default 2.5%)"}} +
          commit_flags(),
      "  trainmark bisect --good v1.2 --bad main --cmd 'train.py' --profile\n"
      "  trainmark bisect --good HEAD~50 --build 'make' --cmd './train' --metric 'speed=([\\d.]+) "
      "img/s'",
      bisect_command};
});

}  // namespace
}  // namespace trainmark
