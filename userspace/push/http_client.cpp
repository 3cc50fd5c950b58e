#include "push/http_client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <fmt/core.h>
#include <netdb.h>

#include <future>
#include <thread>
#include <vector>

#include "base/error.h"

namespace pybpfprof {
namespace {

constexpr std::chrono::microseconds kPollInterval = std::chrono::milliseconds(100);
constexpr size_t kMaxResponseBytes = 64 << 10;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

template <typename T>
T* created(T* object) {
  if (!object) throw os_error("cannot open a connection", "Check the limits on memory and open files.");
  return object;
}

std::vector<std::string> look_up_addresses(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), nullptr, &hints, &found); code != 0) {
    throw Error(fmt::format("cannot look up {}: {}", host, gai_strerror(code)), "Check the server's URL.");
  }
  const Owned<addrinfo> owner(found, freeaddrinfo);
  std::vector<std::string> addresses;
  for (; found; found = found->ai_next) {
    char text[NI_MAXHOST];
    if (getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, nullptr, 0, NI_NUMERICHOST) == 0) {
      addresses.emplace_back(text);
    }
  }
  return addresses;
}

// getaddrinfo() cannot be interrupted, so it gets a thread that can be left behind.
std::vector<std::string> look_up_in_time(const std::string& host, const std::function<bool()>& out_of_time) {
  std::packaged_task task([host] { return look_up_addresses(host); });
  auto addresses = task.get_future();
  std::thread(std::move(task)).detach();
  while (addresses.wait_for(kPollInterval) != std::future_status::ready) {
    if (out_of_time()) return {};
  }
  return addresses.get();
}

// One request to one address, on a connection of its own.
class Exchange {
 public:
  Exchange(const Url& url, const std::string& address, std::optional<TlsContext>& tls) : url_(url) {
    if (tls) {
      secure_stream_ =
          created(bufferevent_openssl_socket_new(loop_.get(), -1, tls->new_connection(url.host, &response_.failure),
                                                 BUFFEREVENT_SSL_CONNECTING, BEV_OPT_CLOSE_ON_FREE));
      bufferevent_openssl_set_allow_dirty_shutdown(secure_stream_, 1);
    }
    connection_.reset(created(
        evhttp_connection_base_bufferevent_new(loop_.get(), nullptr, secure_stream_, address.c_str(), url.port)));
    evhttp_connection_set_max_headers_size(connection_.get(), kMaxResponseBytes);
    evhttp_connection_set_max_body_size(connection_.get(), kMaxResponseBytes);
    evhttp_connection_set_timeout(connection_.get(), 24 * 3600);  // The caller keeps the time.
    // A server may answer 401 or 413 and hang up while we are still writing.
    evhttp_connection_set_flags(connection_.get(), EVHTTP_CON_READ_ON_WRITE_ERROR);
  }

  Response run(const Headers& headers, std::string_view body, const std::function<bool()>& out_of_time) {
    evhttp_request* request = created(evhttp_request_new(on_done, this));
    evhttp_request_set_header_cb(request, on_headers);
    evhttp_request_set_error_cb(request, on_error);
    evkeyvalq* output = evhttp_request_get_output_headers(request);
    evhttp_add_header(output, "Host", url_.authority.c_str());
    evhttp_add_header(output, "Connection", "close");
    for (const auto& [name, value] : headers) evhttp_add_header(output, name.c_str(), value.c_str());
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data(), body.size());
    if (evhttp_make_request(connection_.get(), request, EVHTTP_REQ_POST, url_.path.c_str()) != 0) done_ = true;

    const Owned<event> tick(created(event_new(loop_.get(), -1, EV_PERSIST, on_tick, nullptr)), event_free);
    const timeval interval{.tv_usec = kPollInterval.count()};
    event_add(tick.get(), &interval);
    while (!done_ && !out_of_time()) event_base_loop(loop_.get(), EVLOOP_ONCE);
    if (response_.status == 0 && response_.failure.empty()) response_.failure = why_no_answer();
    return response_;
  }

  // Once it may have, another address must not get the same request straight away.
  bool may_have_arrived() const { return broke_off_ || !done_ || response_.status != 0; }

 private:
  static void on_tick(evutil_socket_t, short, void*) {}

  // The status is the answer, whatever becomes of the body.
  static int on_headers(evhttp_request* request, void* self) {
    Response& response = static_cast<Exchange*>(self)->response_;
    if (const int status = evhttp_request_get_response_code(request); status >= 200) response.status = status;
    if (const char* wait = evhttp_find_header(evhttp_request_get_input_headers(request), "Retry-After")) {
      response.retry_after = wait;
    }
    return 0;
  }

  static void on_error(evhttp_request_error, void* self) { static_cast<Exchange*>(self)->broke_off_ = true; }

  static void on_done(evhttp_request* request, void* self) {
    auto& exchange = *static_cast<Exchange*>(self);
    exchange.done_ = true;
    if (!request) return;
    evbuffer* input = evhttp_request_get_input_buffer(request);
    exchange.response_.body.resize(evbuffer_get_length(input));
    evbuffer_remove(input, exchange.response_.body.data(), exchange.response_.body.size());
  }

  std::string why_no_answer() const {
    if (!done_) return "no answer in time";
    if (const unsigned long code = secure_stream_ ? bufferevent_get_openssl_error(secure_stream_) : 0; code > 0xff) {
      return "TLS failed: " + tls_error_text(code);  // The small codes are libevent's notes of a closed socket.
    }
    return broke_off_ ? "the connection ended without an HTTP/1 answer" : "cannot connect";
  }

  const Url& url_;
  Response response_;
  bool done_ = false;
  bool broke_off_ = false;
  Owned<event_base> loop_{created(event_base_new()), event_base_free};
  bufferevent* secure_stream_ = nullptr;  // The connection owns it.
  Owned<evhttp_connection> connection_{nullptr, evhttp_connection_free};
};

}  // namespace

HttpClient::HttpClient(Url url, const TlsOptions& tls) : url_(std::move(url)) {
  event_set_log_callback([](int, const char*) {});  // Failures reach the log through Response.
  if (url_.tls) tls_.emplace(tls);
}

Response HttpClient::post(const Headers& headers, std::string_view body, const std::function<bool()>& out_of_time) {
  const std::vector<std::string> addresses = look_up_in_time(url_.host, out_of_time);
  Response response{.failure = "no address for " + url_.host + " in time"};
  for (size_t tried = 0; tried < addresses.size(); ++tried) {
    Exchange exchange(url_, addresses[failures_ % addresses.size()], tls_);
    response = exchange.run(headers, body, out_of_time);
    if (response.status == 0) ++failures_;
    if (exchange.may_have_arrived()) break;
  }
  return response;
}

}  // namespace pybpfprof
