use quick_xml::Reader;
use quick_xml::escape::{escape, unescape};
use quick_xml::events::Event;

use super::{MAX_DEPTH, Node, too_deep};

pub(super) fn read(document: &str) -> Result<Node, String> {
    parse(document).map_err(|error| error.to_string())
}

fn parse(document: &str) -> Result<Node, Box<dyn std::error::Error>> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Node> = Vec::new();
    loop {
        let mut text = None;
        match reader.read_event()? {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(too_deep().into()),
            Event::Start(tag) => open.push(Node::parent(tag.name().as_ref(), [])),
            Event::End(_) => match (open.pop(), open.last_mut()) {
                (Some(root), None) => return Ok(root),
                (child, parent) => {
                    parent.into_iter().zip(child).for_each(|(parent, child)| parent.children.push(child))
                }
            },
            Event::Text(piece) => text = Some(piece.xml10_content()),
            Event::CData(piece) => text = Some(piece.xml10_content()),
            Event::GeneralRef(name) => text = Some(unescape(&format!("&{};", &*name))?.into_owned().into()),
            Event::Eof => return Err("the document ends before its root element does".into()),
            _ => {}
        }
        if let (Some(text), Some(node)) = (text, open.last_mut()) {
            node.text.get_or_insert_default().push_str(&text);
        }
    }
}

pub(super) fn write(root: &Node) -> String {
    let mut document = String::new();
    write_node(root, "\n", &mut document);
    document
}

fn write_node(node: &Node, line_start: &str, out: &mut String) {
    let name = &node.name;
    let tag = node.class.map_or_else(|| name.clone(), |class| format!("{name} class=\"{class}\""));
    match &node.text {
        Some(text) => *out += &format!("<{tag}>{}</{name}>", escape(text)),
        None if node.children.is_empty() => *out += &format!("<{tag}/>"),
        None => {
            *out += &format!("<{tag}>");
            let indented = format!("{line_start}  ");
            for child in &node.children {
                *out += &indented;
                write_node(child, &indented, out);
            }
            *out += &format!("{line_start}</{name}>");
        }
    }
}
