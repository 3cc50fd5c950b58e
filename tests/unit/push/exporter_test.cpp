#include "push/exporter.h"

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace pybpfprof {
namespace {

TEST(Exporter, CountsAllOfAWindowThatFoundNoRoom) {
  const std::string path = testing::TempDir() + "exporter-" + std::to_string(getpid()) + ".json";
  Exporter exporter({.stats_file = path});
  for (int i = 0; i < 20; ++i) {
    Profile window;
    window.add(SampleKey{}, {7});
    window.info = {.samples_taken = 10, .lost = {{"ring full", 3}}};
    exporter.submit(std::move(window));
  }
  exporter.start();
  exporter.finish(Clock::now());
  const auto stats = nlohmann::json::parse(std::ifstream(path));
  std::filesystem::remove(path);
  EXPECT_EQ(stats["samples_taken"], 200);
  EXPECT_EQ(stats["samples_written"], 16 * 7);
  EXPECT_EQ(stats["lost"], nlohmann::json({{"ring full", 60}, {"export too slow", 4 * 7}}));
}

}  // namespace
}  // namespace pybpfprof
