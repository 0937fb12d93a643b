//! The documents here are those of ActiveMQ 5.17 with XStream 1.4.19 and Jettison 1.5.1, but for the order of entries.

use serde_json::Value;

use crate::messages::echo;
use crate::peer::SHARED;

const XML: &str = "<map>
  <entry>
    <string>a</string>
    <string>x&lt;&quot;é</string>
  </entry>
  <entry>
    <string>b</string>
    <double>1.0E10</double>
  </entry>
  <entry>
    <string>c</string>
    <null/>
  </entry>
  <entry>
    <string>d</string>
    <list>
      <int>1</int>
      <int>2</int>
      <string>12</string>
    </list>
  </entry>
</map>";
const JSON: &str = concat!(
    r#"{"map":{"entry":[{"string":["a","x<\"é"]},{"string":"b","double":1.0E10},{"string":"c","null":""},"#,
    r#"{"string":"d","list":{"int":[1,2],"string":12}}]}}"#
);

#[test]
fn a_map_goes_from_either_format_to_either() {
    let formats = [("xml", XML), ("json", JSON)];
    for ((from, sent), (to, expected)) in formats.into_iter().flat_map(|from| formats.map(|to| (from, to))) {
        let message = echo(&format!("id:1\ntransformation:jms-{to}"), &format!("transformation:jms-map-{from}"), sent);
        assert_eq!(message.text(), expected);
        assert_eq!(message.get("transformation"), Some(&*format!("jms-map-{to}")));
    }
}

#[test]
fn a_document_that_is_no_map_travels_as_text_with_the_cause() {
    for (name, document, cause) in [
        ("map-json", r#"{"a":1}"#, "cannot hold the type a"),
        ("map-json", &"[".repeat(100_000), "recursion limit"),
        ("map-json", &format!(r#"{{"map":{{"{}":[0,0]}}}}"#, "n".repeat(1 << 20)), "cannot hold the type nnn"),
        ("map-xml", &"<list>".repeat(100_000), "nests more than 100 deep"),
        ("map-xml", "<map><entry><string>a</string><int>x</int></entry></map>", "x is not of the type int"),
        ("map-xml", "<!DOCTYPE map [<!ENTITY e 'x'>]><map>&e;</map>", "unrecognized entity"),
        ("map-xml", &" ".repeat(3 << 20), "over the limit"),
        ("object-xml", "<pojo/>", "Java objects are not transformed"),
    ] {
        let message = echo("id:1", &format!("transformation:jms-{name}"), document);
        assert!(message.text() == document);
        let error = message.get("transformation-error").unwrap();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(echo("id:1", "transformation:unknown", "x").get("transformation-error"), None);
}

#[test]
fn a_map_too_large_to_transform_becomes_a_dead_letter() {
    let (mut peer, queue) = (SHARED.connect(), "/queue/untransformable");
    let large = format!("<map><entry><string/><list>{}</list></entry></map>", "<null/>".repeat(100_000));
    peer.request(&format!("SEND\ndestination:{queue}\npersistent:true\ntype:large\ntransformation:jms-map-xml"), large);
    peer.send(queue, &["next"]);
    peer.subscribe(queue, "id:1\ntransformation:jms-json\nactivemq.prefetchSize:1");
    peer.expect(["next"]);
    for browser in [true, false] {
        let mut peer = SHARED.connect();
        let headers = format!("id:1\nbrowser:{browser}\ntransformation:jms-json\nselector:JMSType = 'large'");
        peer.subscribe("/queue/ActiveMQ.DLQ", &headers);
        let [letter] = peer.expect([""]);
        assert_eq!(letter.get("original-destination"), Some(queue));
        assert!(letter.get("transformation-error").unwrap().contains("over the limit"));
    }
}

#[test]
fn an_advisory_is_json_unless_xml_is_asked_for() {
    let (mut json, mut xml, topic) =
        (SHARED.connect(), SHARED.connect(), "/topic/ActiveMQ.Advisory.Consumer.Queue.seen");
    json.subscribe(topic, "id:1");
    xml.subscribe(topic, "id:1\ntransformation:jms-advisory-xml");
    SHARED.connect().subscribe("/queue/seen", "id:1");

    let [opened, closed] = [(); 2].map(|()| serde_json::from_slice::<Value>(&json.message().body).unwrap());
    assert_eq!(opened["ConsumerInfo"]["destination"]["string"], "seen");
    assert_eq!(closed["RemoveInfo"]["objectId"]["@class"], "ConsumerId");
    let opened = xml.message();
    assert!(opened.text().starts_with("<ConsumerInfo>\n  <consumerId>\n"));
    assert_eq!(opened.get("consumerCount"), Some("1"));
}
