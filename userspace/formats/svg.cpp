#include "formats/svg.h"

#include <fmt/core.h>

#include <algorithm>
#include <ostream>

#include "formats/escape.h"
#include "formats/page_assets.h"
#include "formats/text_report.h"

namespace pybpfprof {
namespace {

constexpr int kSvgWidth = 1200;
constexpr int kSvgMargin = 10;
constexpr int kGraphWidth = kSvgWidth - 2 * kSvgMargin;
constexpr int kRowHeight = 17;
constexpr int kHeadHeight = 56;
constexpr int kBoxesPerPixel = 10;        // Narrower boxes are left out.
constexpr size_t kMostBoxes = 15'000;     // And so are wider ones, until a browser can cope.
constexpr size_t kLongestBoxText = 1000;  // Each box holds its own copy.

// Indexed by Category. The classes are in page/flame_svg.css.
constexpr std::string_view kCategoryNames[] = {"own code", "third party", "standard library", "native", "kernel",
                                               "waiting",  "marker"};

struct SvgBox {
  std::string_view name;
  std::string_view text;
  Category category;
  CallNode node;
};

// The label sits in a viewport of the box's size, which clips it in any font.
std::string svg_box(const SvgBox& box, int top, int64_t total, const RecordingInfo& info) {
  const double scale = static_cast<double>(kGraphWidth) / std::max<int64_t>(total, 1);
  const double width = box.node.total * scale;
  return fmt::format(
      R"(<svg class="box c{}" x="{:.2f}" y="{}" width="{:.2f}" height="{}" data-start="{}" data-weight="{}">)"
      R"(<title>{}: {}, {:.2f}%</title><rect width="100%" height="100%"/><text x="3" y="12"{}>{}</text></svg>)"
      "\n",
      static_cast<int>(box.category), kSvgMargin + box.node.start * scale, top + box.node.depth * kRowHeight, width,
      kRowHeight - 1, box.node.start, box.node.total, markup_text(abridged(box.text, kLongestBoxText)),
      format_weight(box.node.total, info), percent(box.node.total, total), width < 20 ? R"( display="none")" : "",
      markup_text(abridged(box.name, kLongestBoxText)));
}

std::vector<CallNode> widest_nodes(const CallPaths& paths, Measure measure, int64_t total) {
  std::vector<CallNode> nodes =
      call_tree(paths, measure, total / (kGraphWidth * kBoxesPerPixel), SiblingOrder::by_text);
  const int64_t always_shown = total / kGraphWidth * 4;
  for (int64_t smallest = 2; nodes.size() > kMostBoxes && smallest <= always_shown; smallest *= 2) {
    std::erase_if(nodes, [&](const CallNode& node) { return node.total < smallest; });
  }
  return nodes;
}

// Appends the graph of one measure, and moves `top` below it.
void append_graph(std::string& svg, int& top, const Profile& profile, const ViewOptions& view, Measure measure) {
  const int64_t total = total_of(profile, measure);
  const CallPaths paths(profile, view.path_options(profile, measure));
  const std::string all =
      fmt::format("Total {}: {}", describe(measure, profile.info), format_weight(total, profile.info));
  svg += "<g class=\"graph\">\n";
  svg += total == 0 ? fmt::format(R"(<text x="{}" y="{}">No samples</text>)", kSvgMargin, top + 12)
                    : svg_box({all, "all", Category::marker, {.total = total}}, top, total, profile.info);
  top += kRowHeight;
  uint32_t rows = 0;
  for (const CallNode& node : widest_nodes(paths, measure, total)) {
    const PathFrame& frame = paths.frames()[node.frame];
    const std::string place = frame_place(profile, frame.frame);
    const std::string name =
        place.empty() ? frame.text : fmt::format("{} ({})", frame.name, place.substr(place.rfind('/') + 1));
    svg += svg_box({name, frame.text, frame.category, node}, top, total, profile.info);
    rows = std::max(rows, node.depth + 1);
  }
  svg += "</g>\n";
  top += static_cast<int>(rows + 1) * kRowHeight;
}

std::string svg_legend() {
  std::string svg;
  int x = kSvgMargin;
  for (size_t i = 0; i + 1 < std::size(kCategoryNames); ++i) {
    svg +=
        fmt::format(R"(<g class="c{}"><rect x="{}" y="33" width="11" height="11"/><text x="{}" y="43">{}</text></g>)",
                    i, x, x + 15, kCategoryNames[i]);
    x += 30 + 7 * static_cast<int>(kCategoryNames[i].size());
  }
  return svg;
}

}  // namespace

void write_svg(std::ostream& out, const Profile& profile, const ViewOptions& view) {
  std::string body;
  int top = kHeadHeight;
  for (const Measure measure : view.measures(profile)) append_graph(body, top, profile, view, measure);
  for (const std::string& line : describe_gaps(profile.info)) {
    body += fmt::format("<text x=\"{}\" y=\"{}\">{}</text>\n", kSvgMargin, top, markup_text(line));
    top += kRowHeight;
  }
  const std::string title = describe_recording(profile);
  out << fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}">
<style>{2}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text id="heading" x="{3}" y="22">{4}</text>
<text id="search" x="{5}" y="43" text-anchor="end"/>
{6}
)",
                     kSvgWidth, top, page_assets::kSvgStyle, kSvgMargin,
                     markup_text(title.empty() ? "Flame graph" : title), kSvgWidth - kSvgMargin, svg_legend())
      << body << "<script><![CDATA[\n"
      << page_assets::kSvgScript << "]]></script>\n</svg>\n";
}

}  // namespace pybpfprof
