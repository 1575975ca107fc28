//! The graph as a picture. The library places boxes and routes arrows; all markup is written here.

use std::fmt::Write;

use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::{LineStyleKind, StyleAttr};
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use taskstore_rules::reply::Drawing;
use taskstore_rules::{Error, Result};
use unicode_width::UnicodeWidthStr;

use super::{caption, colours, edges, label};

/// The layout takes time in proportion to more than the square of these.
const MOST_TASKS: usize = 300;
const MOST_EDGES: usize = 600;
/// The same goes for the columns that arrows pass on their way.
const MOST_PASSES: usize = 400;
const COLUMN_WIDTH: f64 = 7.3;
const BOX_HEIGHT: f64 = 58.0;
const MARGIN: f64 = 16.0;

/// A document that stands alone, and whose classes let a page restyle it.
pub fn svg(drawing: &Drawing) -> Result<String> {
    let edges = edges(drawing);
    let hint = "Name a task to focus on, lower the limit, or give the DOT form to Graphviz.";
    for (count, most, unit) in [(drawing.nodes.len(), MOST_TASKS, "tasks"), (edges.len(), MOST_EDGES, "edges")] {
        if count > most {
            return Err(Error::over_limit("The picture", most, unit, hint));
        }
    }
    let (edges, left_out) = shortest(edges, drawing.nodes.len());
    let (mut graph, labels) = (VisualGraph::new(Orientation::LeftToRight), drawing.nodes.iter().map(label));
    let columns = labels.clone().flatten().map(|line| line.width()).max().unwrap_or(0);
    let size = Point::new(columns as f64 * COLUMN_WIDTH + 24.0, BOX_HEIGHT);
    let mut add = |label: [String; 3]| {
        let mut element = Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::LeftToRight, size);
        element.pos = layout::core::geometry::Position::new(Point::zero(), size, Point::zero(), Point::new(64.0, 18.0));
        (graph.add_node(element), label)
    };
    let boxes: Vec<_> = labels.map(&mut add).collect();
    for (from, to, is_child) in edges.into_iter().filter(|(from, to, _)| from != to) {
        let line_style = if is_child { LineStyleKind::Dashed } else { LineStyleKind::Normal };
        graph.add_edge(Arrow { line_style, ..Arrow::simple("") }, boxes[from].0, boxes[to].0);
    }
    let mut canvas = Canvas { markup: String::new(), least: Point::splat(f64::MAX), most: Point::zero() };
    if !boxes.is_empty() {
        graph.do_it(false, false, false, &mut canvas);
    }
    for (node, (handle, [id, subject, state])) in drawing.nodes.iter().zip(boxes) {
        let ((corner, end), (fill, line)) = (graph.pos(handle).bbox(false), colours(node.state));
        [corner, end].into_iter().for_each(|point| canvas.cover(point));
        let [title, id, subject, state] = [crate::line_of(&node.subject, usize::MAX), id, subject, state].map(escaped);
        writeln!(
            canvas.markup,
            r#"<g class="task {}" data-id="{}" transform="translate({:.0} {:.0})"><title>{title}</title>
<rect width="{:.0}" height="{BOX_HEIGHT}" rx="7" fill="{fill}" stroke="{line}"/>
<text x="12" y="18" font-weight="bold">{id}</text><text x="12" y="33">{subject}</text><text x="12" y="48" class="state" fill="{line}">{state}</text></g>"#,
            node.state, node.id, corner.x, corner.y, end.x - corner.x
        )
        .ok();
    }
    let left_out = (left_out > 0).then(|| format!("The {left_out} longest arrows are left out."));
    if let Some(caption) = caption(drawing).into_iter().chain(left_out).reduce(|a, b| format!("{a} {b}")) {
        let start = Point::new(canvas.least.x.min(canvas.most.x), canvas.most.y + 26.0);
        [Point::new(start.x, start.y - 12.0), Point::new(start.x + caption.len() as f64 * COLUMN_WIDTH, start.y)]
            .into_iter()
            .for_each(|point| canvas.cover(point));
        writeln!(canvas.markup, r#"<text x="{:.0}" y="{:.0}">{caption}</text>"#, start.x, start.y).ok();
    }
    let (corner, size) =
        (canvas.least.sub(Point::splat(MARGIN)), canvas.most.sub(canvas.least).add(Point::splat(2.0 * MARGIN)));
    let (x, y, width, height) = (corner.x.round(), corner.y.round(), size.x.round(), size.y.round());
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="{x} {y} {width} {height}" width="{width}" height="{height}" font-family="monospace" font-size="12" fill="#1f2328">
<marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto-start-reverse"><path d="M0 0L8 4L0 8z" fill="#8c959f"/></marker>
<rect class="paper" x="{x}" y="{y}" width="{width}" height="{height}" fill="#fff"/>
{}</svg>
"##,
        canvas.markup
    ))
}

/// The edges that can be routed in good time, and how many others there are.
fn shortest(mut edges: Vec<(usize, usize, bool)>, nodes: usize) -> (Vec<(usize, usize, bool)>, usize) {
    let (mut columns, mut passes, all) = (vec![0_usize; nodes], 0, edges.len());
    edges.iter().for_each(|&(from, to, _)| columns[to] = columns[to].max(columns[from] + 1));
    let passed = |&(from, to, _): &(usize, usize, bool)| columns[to].abs_diff(columns[from]).saturating_sub(1);
    edges.sort_by_key(passed);
    edges.retain(|edge| {
        passes += passed(edge);
        passes <= MOST_PASSES
    });
    let left_out = all - edges.len();
    (edges, left_out)
}

/// The last two are characters that XML cannot hold in any form.
fn escaped(text: String) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

struct Canvas {
    markup: String,
    least: Point,
    most: Point,
}

impl Canvas {
    fn cover(&mut self, point: Point) {
        self.least = Point::new(self.least.x.min(point.x), self.least.y.min(point.y));
        self.most = Point::new(self.most.x.max(point.x), self.most.y.max(point.y));
    }
}

/// Takes only the arrows.
impl RenderBackend for Canvas {
    /// The first pair is a point and the way out of it. Each other is a way in and its point.
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        dashed: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        _: Option<String>,
        _: &str,
    ) {
        let mut curve = String::new();
        for (index, &(a, b)) in path.iter().enumerate() {
            let (before, between) = [("M", "C"), ("", ""), ("S", "")][index.min(2)];
            write!(curve, "{before}{:.0} {:.0} {between}{:.0} {:.0} ", a.x, a.y, b.x, b.y).ok();
            self.cover(if index == 0 { a } else { b });
        }
        let (head, dashes) =
            (if heads.0 { "start" } else { "end" }, if dashed { r#" stroke-dasharray="5 4""# } else { "" });
        writeln!(self.markup, r##"<path d="{curve}" fill="none" stroke="#8c959f" stroke-width="1.3" marker-{head}="url(#head)"{dashes}/>"##).ok();
    }

    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
