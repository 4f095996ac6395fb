// Tests of name suggestions, the guard on JSON and the command-line parser.

#include "kiln/Support/CommandLine.h"
#include "kiln/Support/Json.h"
#include "kiln/Support/Nearest.h"

#include <gtest/gtest.h>

using namespace kiln;
using Words = std::vector<std::string>;

TEST(Nearest, CountsEachKindOfEditOnce) {
  EXPECT_EQ(editDistance("build", "BUILD"), 0U);
  EXPECT_EQ(editDistance("build", "biuld"), 1U);
  EXPECT_EQ(editDistance("build", "buld"), 1U);
  EXPECT_EQ(editDistance("kitten", "sitting"), 3U);
  EXPECT_EQ(editDistance("", "abc"), 3U);
}

TEST(Nearest, SuggestsOnlyWhatIsClose) {
  EXPECT_EQ(didYouMean("tiels", {"zeros", "tiles"}), "; did you mean 'tiles'?");
  EXPECT_EQ(didYouMean("x", {"y"}), "");
  EXPECT_EQ(suggestOrList("frobnicate", {"a", "b", "c"}),
            "; expected a, b or c");
}

TEST(Json, CountsOnlyOpenBracketsOutsideStrings) {
  std::string many(100, '['), siblings;
  for (int i = 0; i < 100; ++i)
    siblings += "[{}],";
  EXPECT_TRUE(isNestedTooDeeply(many));
  EXPECT_TRUE(isNestedTooDeeply(R"(["\\",)" + many));
  EXPECT_FALSE(isNestedTooDeeply(R"(["\")" + many));
  EXPECT_FALSE(isNestedTooDeeply(siblings));
}

static Result<Arguments> parse(const Words &words) {
  return Arguments::parse(words, {{"-o", "DIR", "", false, "--output"},
                                  {"-D", "NAME=VALUE", "", true},
                                  {"--json", "", ""}});
}

TEST(CommandLine, AcceptsEverySpellingOfAValue) {
  for (const Words &words : {Words{"-o", "out"}, Words{"-oout"},
                             Words{"--output=out"}, Words{"--output", "out"}}) {
    Result<Arguments> arguments = parse(words);
    ASSERT_TRUE(arguments);
    EXPECT_EQ(arguments->value("-o"), "out");
  }
}

TEST(CommandLine, MixesOptionsAndPositionals) {
  Result<Arguments> arguments =
      parse({"a", "-DX=1", "b", "-D", "Y=-2", "--", "--json"});
  ASSERT_TRUE(arguments);
  EXPECT_EQ(arguments->positionals(), (Words{"a", "b", "--json"}));
  EXPECT_EQ(arguments->values("-D"), (Words{"X=1", "Y=-2"}));
  EXPECT_FALSE(arguments->has("--json"));
}

static std::string errorOf(const Words &words) {
  Result<Arguments> arguments = parse(words);
  return arguments ? "" : arguments.failure().message;
}

TEST(CommandLine, ExplainsMistakes) {
  EXPECT_EQ(errorOf({"--jsno"}),
            "unknown option '--jsno'; did you mean '--json'?");
  EXPECT_EQ(errorOf({"-o", "--json"}), "option '-o' needs a value: -o DIR");
  EXPECT_EQ(errorOf({"--json=1"}), "option '--json' takes no value");
  EXPECT_EQ(errorOf({"-oa", "-ob"}), "option '-o' is given twice");
}
