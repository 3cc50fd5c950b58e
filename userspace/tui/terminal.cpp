#include "tui/terminal.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "base/error.h"

#define NCURSES_NOMACROS  // Or move() and erase() would be macros in the rest of the module.
#include <curses.h>

namespace pybpfprof {
namespace {

constexpr int kFatalSignals[] = {SIGQUIT, SIGABRT, SIGSEGV, SIGBUS,  SIGFPE, SIGILL,
                                 SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

volatile std::sig_atomic_t resized_fd = -1;

void note_resize(int /*signal*/) {
  const int saved = errno;
  eventfd_write(resized_fd, 1);
  errno = saved;
}

// endwin() is not async-signal-safe, but the program is about to end, and ncurses's own handlers do the same.
void restore_and_end(int signal) {
  std::signal(signal, SIG_DFL);
  endwin();
  std::raise(signal);
}

// A terminal's own description may be missing here, as in a container. Nearly all of them understand xterm's.
bool start_curses(FILE* keyboard) {
  return newterm(nullptr, stdout, keyboard) != nullptr || newterm("xterm", stdout, keyboard) != nullptr;
}

attr_t attributes_of(ScreenLine::Style style) {
  switch (style) {
    case ScreenLine::Style::strong:
      return A_BOLD;
    case ScreenLine::Style::heading:
      return A_REVERSE;
    case ScreenLine::Style::cursor:
      return A_REVERSE | A_BOLD;
    default:
      return A_NORMAL;
  }
}

}  // namespace

bool Terminal::is_available() {
  const char* type = std::getenv("TERM");
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && type != nullptr && std::string_view(type) != "dumb";
}

Terminal::Terminal(UniqueFd keyboard)
    : keyboard_(fdopen(dup(keyboard.get()), "r"), fclose),
      resized_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      events_(epoll_create1(EPOLL_CLOEXEC)) {
  for (const int fd : {keyboard_ ? fileno(keyboard_.get()) : -1, resized_.get()}) {
    epoll_event readable{EPOLLIN};
    if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, fd, &readable) != 0) {
      throw os_error("cannot watch the terminal", "Pipe the output through `cat` to get plain tables.");
    }
  }
  std::setlocale(LC_CTYPE, "");
  use_env(false);  // LINES and COLUMNS are often stale.
  use_tioctl(true);
  resized_fd = resized_.get();
  std::signal(SIGWINCH, note_resize);
  if (!start_curses(keyboard_.get())) {
    throw Error("there is no description of this terminal",
                "Install ncurses-base, or pipe the output through `cat` to get plain tables.");
  }
  for (const int signal : kFatalSignals) std::signal(signal, restore_and_end);
  cbreak();
  noecho();
  curs_set(0);
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(25);
}

Terminal::~Terminal() {
  std::signal(SIGWINCH, SIG_DFL);
  for (const int signal : kFatalSignals) std::signal(signal, SIG_DFL);
  endwin();
}

std::optional<int> Terminal::take_key() {
  eventfd_t count = 0;
  winsize size{};
  if (eventfd_read(resized_.get(), &count) == 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    resizeterm(size.ws_row, size.ws_col);
  }
  constexpr std::pair<int, Key> kKeys[] = {
      {KEY_UP, kKeyUp},        {KEY_DOWN, kKeyDown},      {KEY_LEFT, kKeyLeft}, {KEY_RIGHT, kKeyRight},
      {KEY_PPAGE, kKeyPageUp}, {KEY_NPAGE, kKeyPageDown}, {KEY_HOME, kKeyHome}, {KEY_END, kKeyEnd},
      {KEY_ENTER, kKeyEnter},  {'\n', kKeyEnter},         {'\x1b', kKeyEscape}, {KEY_BACKSPACE, kKeyBackspace},
      {'\x7f', kKeyBackspace}, {'\b', kKeyBackspace}};
  for (int code = 0; (code = getch()) != ERR;) {
    for (const auto& [known, key] : kKeys) {
      if (code == known) return key;
    }
    if (code < KEY_MIN - 1) return code;
  }
  return std::nullopt;
}

bool Terminal::is_closed() const {
  pollfd state{fileno(keyboard_.get())};
  return poll(&state, 1, 0) > 0;  // No event is asked for, so this is a hang-up or an error.
}

size_t Terminal::height() const { return std::max(LINES, 0); }

// A line that is too long runs into the next, which is then drawn over it.
void Terminal::draw(const std::vector<ScreenLine>& lines) {
  for (int row = 0; row < std::ssize(lines); ++row) {
    const attr_t attributes = attributes_of(lines[row].style);
    ::move(row, 0);
    clrtoeol();
    attrset(attributes);
    addstr(lines[row].text.c_str());
    attrset(A_DIM);
    addstr(lines[row].detail.c_str());
    if ((attributes & A_REVERSE) != 0) mvchgat(row, 0, -1, attributes, 0, nullptr);
  }
  refresh();
}

}  // namespace pybpfprof
