#include <gmock/gmock.h>

#include <fstream>

#include "base/error.h"
#include "push/credentials.h"
#include "push/labels.h"
#include "push/request_queue.h"
#include "push/retry.h"
#include "push/split.h"
#include "push/window_folder.h"

namespace pybpfprof {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr WallTime kNoon = std::chrono::sys_days(std::chrono::January / 4 / 2027) + 12h;

class InFolder : public testing::Test {
 protected:
  InFolder() {
    std::string pattern = testing::TempDir() + "push-XXXXXX";
    folder = mkdtemp(pattern.data());
  }
  ~InFolder() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const std::string& text) const {
    std::ofstream(folder / name) << text;
    return folder / name;
  }

  std::set<std::string> names() const {
    std::set<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) found.insert(entry.path().filename());
    return found;
  }

  std::filesystem::path folder;
};

WindowSpan ten_seconds_from(std::chrono::seconds offset) { return {kNoon + offset, kNoon + offset + 10s}; }

TEST(Url, GetsTheRouteOnce) {
  EXPECT_EQ(Url::parse("http://a:4040", "/push").text(), "http://a:4040/push");
  EXPECT_EQ(Url::parse("HTTPS://a/prefix/", "/push").text(), "https://a/prefix/push");
  EXPECT_EQ(Url::parse("https://a/push", "/push").text(), "https://a/push");
  const Url url = Url::parse("https://[::1]", "/push");
  EXPECT_EQ(std::tuple(url.host, url.port, url.authority), std::tuple("::1", 443, "[::1]"));
}

TEST(Url, IsRefusedWithoutBeingQuoted) {
  for (const char* text : {"secret:4040", "ftp://secret", "http://", "http://a:0", "http://a:70000", "http://a/b c",
                           "http://u:secret@a", "http://a/?secret", "http://a/\r\nsecret: 1"}) {
    EXPECT_THAT([&] { Url::parse(text, "/"); }, ThrowsMessage<Error>(Not(HasSubstr("secret")))) << text;
  }
}

TEST(Retry, AfterIsSecondsOrADate) {
  EXPECT_EQ(parse_retry_after("7", kNoon), 7s);
  EXPECT_EQ(parse_retry_after("Mon, 04 Jan 2027 12:00:30 GMT", kNoon), 30s);
  EXPECT_EQ(parse_retry_after("Mon, 04 Jan 2027 11:00:00 GMT", kNoon), 0s);
  EXPECT_EQ(parse_retry_after("99999999999999999999999", kNoon), 10min);
  for (const char* text : {"", "-1", "soon"}) EXPECT_EQ(parse_retry_after(text, kNoon), std::nullopt);
}

TEST(Retry, BacksOffToAMinuteAndStartsOver) {
  Backoff backoff;
  Duration longest = 500ms;
  for (int i = 0; i < 100; ++i, longest = std::min<Duration>(2 * longest, 1min)) {
    const Duration wait = backoff.next();
    EXPECT_TRUE(wait >= longest / 2 && wait <= longest) << i;
  }
  backoff.reset();
  EXPECT_LE(backoff.next(), 500ms);
}

TEST(Labels, TheLastValueCountsAndBadOnesAreRefused) {
  EXPECT_EQ(make_origin("h", {"a=1", "a=x=y"}).labels.at("a"), "x=y");
  for (const char* label : {"a", "a=", "=1", "__name__=x", "a-b=1", "service.name=x", "a=1\n2", "a=\xff", "k_x=1"}) {
    EXPECT_THROW(make_origin("h", {"k.x=1", label}), Error) << label;
  }
}

TEST(Split, KeepsEverySampleAndBothLimits) {
  Profile window;
  for (int i = 0; i < 40000; ++i) window.add({window.push({}, window.intern(Frame{.line = i}))}, {2});
  for (const auto& [max_bytes, parts] : {std::pair(1 << 20, 4U), {5000, 8U}, {0, 40000U}}) {
    const auto requests =
        split_into_requests(window, max_bytes, [](std::span<const Sample> samples, const RecordingInfo&) {
          return Encoded{"", samples.size()};
        });
    ASSERT_EQ(requests.size(), parts);
    for (const Request& request : requests) ASSERT_EQ(request.samples, 80000 / parts);
  }
}

TEST_F(InFolder, SecretFilesMayComeFromWindows) {
  const Credentials credentials{.token_file = write("token", "\xef\xbb\xbf pass\r\n\r\n"),
                                .user = "me",
                                .headers_file = write("headers", "\xef\xbb\xbf# Ours\r\nX-Key:  a b \r\n")};
  EXPECT_EQ(credentials.headers(), (Headers{{"authorization", "Basic bWU6cGFzcw=="}, {"x-key", "a b"}}));
}

TEST_F(InFolder, BadSecretsAreRefusedWithoutBeingQuoted) {
  for (const char* text : {"", "secret\r\nHost: b", "Bearer secret", "\"secret\""}) {
    EXPECT_THAT([&] { Credentials{.token_file = write("token", text)}.headers(); },
                ThrowsMessage<Error>(Not(HasSubstr("secret"))));
  }
  for (const char* text : {"secret", "Content-Length: 1", "A: secret\rB: 1"}) {
    EXPECT_THAT([&] { Credentials{.headers_file = write("headers", text)}.headers(); },
                ThrowsMessage<Error>(Not(HasSubstr("secret"))));
  }
  EXPECT_THROW(Credentials{.token_file = "/dev/zero"}.headers(), Error);
  EXPECT_THROW(Credentials{.token_file = folder}.headers(), Error);
}

TEST_F(InFolder, QueueDropsTheOldestAndSurvivesARestart) {
  {
    RequestQueue queue(folder, 10);
    EXPECT_EQ(queue.push({"aaaa", 1}) + queue.push({"bbbb", 2}), 0);
    EXPECT_EQ(queue.push({"cccc", 4}), 1);
  }
  write("notes.txt", "not a request");
  RequestQueue queue(folder, 20);
  queue.push({"dddd", 8});
  EXPECT_EQ(queue.samples(), 14);
  for (const char* body : {"bbbb", "cccc", "dddd"}) {
    EXPECT_EQ(queue.front().body, body);
    queue.remove(queue.front().id);
  }
  EXPECT_THAT(names(), ElementsAre("notes.txt"));
}

TEST_F(InFolder, QueueNeverReadsThroughALink) {
  RequestQueue queue(folder, 10);
  queue.push({"aaaa", 1});
  const std::filesystem::path file = folder / *names().begin();
  std::filesystem::remove(file);
  std::filesystem::create_symlink(write("private", "bbbb"), file);
  EXPECT_EQ(queue.front().body, std::nullopt);
  EXPECT_TRUE(RequestQueue(folder, 10).empty());
}

TEST_F(InFolder, QueueFallsBackOnMemory) {
  RequestQueue queue(folder / "queue", 10);
  std::filesystem::remove(folder / "queue");
  write("queue", "a file in the folder's place");
  queue.push({"aaaa", 3});
  EXPECT_EQ(queue.front().body, "aaaa");
  EXPECT_EQ(queue.samples_in_memory(), 3);
}

TEST_F(InFolder, WindowsGoBySizeAndAgeAndOtherFilesStay) {
  write("mine.pb.gz", std::string(100000, 'x'));
  write(".pybpfprof-01234567.tmp", "half a window");
  const Retention retention{.max_bytes = 8192, .max_age = 1min};
  for (const auto offset : {0s, 10s, 20s}) WindowFolder(folder, retention).add(ten_seconds_from(offset), "x");
  EXPECT_THAT(names(),
              ElementsAre("20270104T120010.000Z-10000ms.pb.gz", "20270104T120020.000Z-10000ms.pb.gz", "mine.pb.gz"));
  WindowFolder windows(folder, retention);
  windows.add(ten_seconds_from(90s), "x");
  EXPECT_THAT(names(), ElementsAre("20270104T120130.000Z-10000ms.pb.gz", "mine.pb.gz"));
  EXPECT_THAT([&] { WindowFolder(folder, retention); }, ThrowsMessage<Error>(HasSubstr("another agent")));
}

TEST_F(InFolder, WindowsAreChosenByOverlap) {
  for (const auto offset : {0s, 10s, 20s, 30s}) write(ten_seconds_from(offset).file_name(), "");
  EXPECT_THAT(windows_between(folder, kNoon + 10s, kNoon + 21s),
              ElementsAre(HasSubstr("T120010"), HasSubstr("T120020")));
  EXPECT_THROW(windows_between(folder, kNoon + 40s, WallTime::max()), Error);
}

TEST(Moment, IsAgoOrATimeOfDayOrADate) {
  setenv("TZ", "CET-1", 1);
  tzset();
  const std::pair<const char*, WallTime> cases[] = {{"10m", kNoon - 10min},
                                                    {"12:30", kNoon - 30min},
                                                    {"13:00:01", kNoon - 24h + 1s},
                                                    {"11:00Z", kNoon - 1h},
                                                    {"2027-01-04", kNoon - 13h},
                                                    {"2027-01-04 13:00", kNoon},
                                                    {"2027-01-04T12:00:05Z", kNoon + 5s},
                                                    {"2027-01-04T12:00:05.250Z", kNoon + 5250ms},
                                                    {"2027-01-04 07:00:00 -05:00", kNoon}};
  for (const auto& [text, moment] : cases) EXPECT_EQ(parse_moment(text, kNoon), moment) << text;
  for (const char* text : {"", "-10m", "25:00", "2027-02-30", "04-01-2027", "04-01-27", "12:30 pm", "2027-01-04 12"}) {
    EXPECT_THROW(parse_moment(text, kNoon), Error) << text;
  }
  EXPECT_THAT([] { parse_moment("yesterday", kNoon); }, ThrowsMessage<Error>(HasSubstr("is not a time")));
}

}  // namespace
}  // namespace pybpfprof
