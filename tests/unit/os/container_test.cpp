#include "os/container.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.h"

namespace pybpfprof {
namespace {

const std::string kId = "3f9c" + std::string(60, 'a');
const std::string kOtherId = "3f9c" + std::string(60, 'b');
const std::string kPod = "8dbc5577-d0e2-4706-8787-57d52c03ddf2";

// {0} is the id, {1} the pod's UID, {2} the same as systemd needs it, and {3} another id.
std::string filled(std::string_view layout) {
  return fmt::format(fmt::runtime(layout), kId, kPod, "8dbc5577_d0e2_4706_8787_57d52c03ddf2", kOtherId);
}

ContainerIdentity identity_at(std::string_view layout) { return container_from_cgroups("0::" + filled(layout) + "\n"); }

TEST(Container, IsKnownInEachRuntimesLayout) {
  for (const char* layout : {
           "/docker/{0}",
           "/system.slice/docker-{0}.scope",
           "/system.slice/docker-{0}.scope/system.slice/app.service",
           "/user.slice/user-1000.slice/user@1000.service/user.slice/docker-{0}.scope",
           "/default/{0}",
           "/system.slice/nerdctl-{0}.scope",
           "/libpod_parent/libpod-{0}",
           "/machine.slice/libpod-{0}.scope/container",
           "/machine.slice/machine-libpod_pod_{3}.slice/libpod-{0}.scope",
           "/system.slice/web.service/libpod-payload-{0}",
           "/docker/{3}/docker/{0}",
           "/../cri-containerd-{0}.scope",
       }) {
    EXPECT_EQ(identity_at(layout), (ContainerIdentity{kId, ""})) << layout;
  }
}

TEST(Container, IsKnownWithItsPodUnderEitherCgroupDriver) {
  for (const char* layout : {
           "/kubepods/pod{1}/{0}",
           "/kubepods/burstable/pod{1}/{0}",
           "/kubepods/besteffort/pod{1}/crio-{0}",
           "/kubepods.slice/kubepods-pod{2}.slice/docker-{0}.scope",
           "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{2}.slice/cri-containerd-{0}.scope",
           "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{2}.slice/crio-{0}.scope/container",
           "/system.slice/containerd.service/kubepods-burstable-pod{2}.slice:cri-containerd:{0}",
           "/system.slice/docker-{3}.scope/kubelet.slice/kubelet-kubepods-pod{2}.slice/cri-containerd-{0}.scope",
       }) {
    EXPECT_EQ(identity_at(layout), (ContainerIdentity{kId, kPod})) << layout;
  }
  const std::string static_pod(32, 'c');
  EXPECT_EQ(identity_at("/kubepods/pod" + static_pod + "/{0}"), (ContainerIdentity{kId, static_pod}));
}

TEST(Container, IsNotSeenInOtherCgroups) {
  for (const char* layout : {"/", "", "/system.slice/docker.service", "/machine.slice/libpod-conmon-{0}.scope",
                             "/docker/{0}0", "/docker/x{0}", "/podcast", "/pod{1}0", "/.slice", "/-.slice/.scope"}) {
    EXPECT_EQ(identity_at(layout), ContainerIdentity{}) << layout;
  }
  EXPECT_EQ(identity_at("/docker/{3}/kubepods-pod{2}.slice/crio-conmon-{0}.scope"), (ContainerIdentity{"", kPod}));
}

TEST(Container, IsKnownFromAnyHierarchy) {
  EXPECT_EQ(container_from_cgroups(filled("9:rdma:/\n4:cpu,cpuacct:/docker/{0}\n0::/containerd.service\n")).id, kId);
}

TEST(Container, HasThePodThatItsMountsName) {
  EXPECT_EQ(pod_from_mounts(filled("9 8 8:1 /var/lib/kubelet/pods/{1}/etc-hosts /etc/hosts rw - ext4 /dev/a\n")), kPod);
  EXPECT_EQ(pod_from_mounts(filled("9 8 8:1 /var/lib/docker/containers/{0}/hosts /etc/hosts rw - ext4 /dev/a\n")), "");
  EXPECT_EQ(pod_from_mounts("9 8 8:1 /pods/etc-hosts /etc/hosts rw"), "");
}

class ContainerSearch : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  uint64_t make(std::string_view layout) {
    const std::string folder = root_ + filled(layout);
    std::filesystem::create_directories(folder);
    struct stat status {};
    stat(folder.c_str(), &status);
    return status.st_ino;
  }

  std::vector<Cgroup> find(std::string_view id) { return find_container(id, {{root_ + "/v2", 0}, {root_ + "/v1", 3}}); }

  static auto is_only(uint64_t id, uint32_t hierarchy) {
    return testing::ElementsAre(testing::FieldsAre(id, hierarchy));
  }

  void expect_error(std::string_view id, const std::string& cause) {
    EXPECT_THAT([&] { find(id); }, testing::ThrowsMessage<Error>(testing::HasSubstr(cause))) << id;
  }

 private:
  std::string root_ = fmt::format("{}cgroups-{}", testing::TempDir(), getpid());
};

TEST_F(ContainerSearch, TakesAnIdItsStartOrAPod) {
  const uint64_t pod = make("/v2/kubepods.slice/kubepods-pod{2}.slice");
  const uint64_t scope = make("/v2/kubepods.slice/kubepods-pod{2}.slice/crio-{0}.scope");
  make("/v2/kubepods.slice/kubepods-pod{2}.slice/crio-conmon-{0}.scope");
  for (const std::string& id : {kId, kId.substr(0, 4), "cri-o://" + kId, std::string("3F9CAA")}) {
    EXPECT_THAT(find(id), is_only(scope, 0)) << id;
  }
  EXPECT_THAT(find(kPod), is_only(pod, 0));
}

TEST_F(ContainerSearch, GoesOnToTheHierarchyThatHasIt) {
  make("/v2/system.slice");
  const uint64_t cgroup = make("/v1/docker/{0}");
  EXPECT_THAT(find(kId), is_only(cgroup, 3));
}

TEST_F(ContainerSearch, NeverGuesses) {
  make("/v2/docker/{0}");
  make("/v2/docker/{3}");
  expect_error("3f9c", "is the start of 2 ids");
  expect_error("0000", "no running container");
  for (const char* name : {"", "3f", "my-shop", "docker://", "../.."}) expect_error(name, "is not a container id");
}

}  // namespace
}  // namespace pybpfprof
