#include "capture/kernel_support.h"

#include <gtest/gtest.h>

namespace pybpfprof {
namespace {

TEST(KernelRelease, CanFreezeUntilItsSeriesGotTheFix) {
  for (const KernelRelease safe :
       {KernelRelease{5, 18, 19}, {6, 1, 36}, {6, 1, 140}, {6, 3, 10}, {6, 4, 0}, {7, 0, 0}}) {
    EXPECT_FALSE(safe.can_freeze()) << safe.text();
  }
  for (const KernelRelease unsafe : {KernelRelease{5, 19, 0}, {6, 0, 19}, {6, 1, 35}, {6, 2, 16}, {6, 3, 9}}) {
    EXPECT_TRUE(unsafe.can_freeze()) << unsafe.text();
  }
}

std::string upstream_of(const KernelNames& names) { return names.upstream().text(); }

TEST(KernelNames, GiveTheUpstreamReleaseInEachDistributionsNumbering) {
  EXPECT_EQ(upstream_of({"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"}), "6.1.27");
  EXPECT_EQ(upstream_of({"6.1.0-0.deb11.13-amd64", "#1 SMP Debian 6.1.55-1~bpo11+1 (2023-10-08)"}), "6.1.55");
  EXPECT_EQ(upstream_of({"6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)"}), "6.1.63");
  EXPECT_EQ(upstream_of({"6.12.43+deb12-amd64", "#1 SMP Debian 6.12.43-1~bpo12+1 (2025-09-06)"}), "6.12.43");
  EXPECT_EQ(upstream_of({"6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.78"}), "6.1.78");
  EXPECT_EQ(upstream_of({"6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP", "Ubuntu 6.2.0-39.40~22.04.1-generic 6.2.16"}),
            "6.2.16");
  EXPECT_EQ(upstream_of({"6.1.25-37.47.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC Mon Apr 24 23:20:16 UTC 2023"}),
            "6.1.25");
  EXPECT_EQ(upstream_of({"6.1.21.2-microsoft-standard-WSL2+", "#1 SMP"}), "6.1.21");
  EXPECT_EQ(upstream_of({"5.14.0-427.13.1.el9_4.x86_64", "#1 SMP"}), "5.14.0");
  EXPECT_EQ(upstream_of({"6.3-rc7", "#1"}), "6.3.0");
}

TEST(KernelNames, IgnoreANumberOfAnotherSeries) {
  EXPECT_EQ(upstream_of({"6.2.9-custom", "#1 SMP built on Debian 12.2.0-14"}), "6.2.9");
  EXPECT_EQ(upstream_of({"6.1.0-custom", "#1 SMP Debian ", "Ubuntu"}), "6.1.0");
}

}  // namespace
}  // namespace pybpfprof
