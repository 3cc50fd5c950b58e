#include "os/service_name.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace pybpfprof {
namespace {

// As /proc has them, with | for the zero byte.
std::string zero_separated(std::string text) {
  std::ranges::replace(text, '|', '\0');
  return text + '\0';
}

TEST(ServiceName, ComesFromTheOpenTelemetryVariables) {
  const auto name = [](const char* text) { return service_from_environ(zero_separated(text)); };
  EXPECT_EQ(name("A=1|OTEL_RESOURCE_ATTRIBUTES=service.name=other|OTEL_SERVICE_NAME=shop"), "shop");
  EXPECT_EQ(name("OTEL_SERVICE_NAME=|OTEL_RESOURCE_ATTRIBUTES=a=b, service.name=my%20shop%2,c=d"), "my shop%2");
  EXPECT_EQ(name("MY_OTEL_SERVICE_NAME=x|A=OTEL_SERVICE_NAME=y|OTEL_SERVICE_NAME"), "");
}

TEST(ServiceName, ComesFromTheSystemdService) {
  const std::pair<const char*, const char*> cases[] = {
      {"0::/system.slice/shop.service\n", "shop"},
      {"3:cpu:/other.service\n1:name=systemd:/system.slice/shop.service\n0::/\n", "shop"},
      {"0::/system.slice/shop.service/workers\n", "shop"},
      {"0::/../../system.slice/my\\x2dshop.service\n", "my-shop"},
      {"0::/system.slice/system-worker.slice/worker@12.service\n", "worker"},
      {"0::/system.slice/system-gunicorn.slice/gunicorn@blog2.service\n", "gunicorn@blog2"},
      {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service\n", "sync"},
      {"0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope\n", ""},
      {"0::/system.slice/rke2-agent.service/kubepods-pod1.slice:cri-containerd:0123\n", ""},
      {"0::/system.slice/cron.service\n", ""},
      {"0::/system.slice/run-u42.service\n", ""},
      {"", ""}};
  for (const auto& [cgroups, name] : cases) EXPECT_EQ(service_from_cgroup(cgroups), name) << cgroups;
}

TEST(ServiceName, ComesFromTheProgramAndNeverFromItsArguments) {
  const std::pair<const char*, const char*> cases[] = {
      {"/opt/my app/bin/python3.13t|/srv/app.py|--password|secret", "app.py"},
      {"python|-X|dev|-Wignore|-uW|error|--check-hash-based-pycs|never|app.py", "app.py"},
      {"python3|-um|celery|secret", "celery"},
      {"python3|-mhttp.server|secret", "http.server"},
      {"python3|/srv/shop/__main__.py", "shop"},
      {"python3|--|-odd.py|secret", "-odd.py"},
      {"python3|-Bc|secret()|secret", "python3"},
      {"python3|-csecret()", "python3"},
      {"python3|-|secret", "python3"},
      {"python3|-m", "python3"},
      {"/usr/libexec/platform-python|/usr/sbin/tuned", "tuned"},
      {"/usr/bin/uwsgi|secret.ini", "uwsgi"},
      {"python-app|secret", "python-app"},
      {"gunicorn: worker [secret]|||", "gunicorn"},
      {"[celeryd: secret]|", "celeryd"},
      {"worker redis://user:secret@host/python|||", "worker"},
      {"", ""}};
  for (const auto& [words, name] : cases) EXPECT_EQ(service_from_cmdline(zero_separated(words)), name) << words;
}

TEST(ServiceName, IsEmptyForAProcessThatIsGone) { EXPECT_EQ(service_name(1 << 30), ""); }

}  // namespace
}  // namespace pybpfprof
