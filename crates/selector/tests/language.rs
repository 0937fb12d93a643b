//! What each part of the language answers for one message.

use towline_message::{Destination, Message, MessageId, ProducerId, Value};
use towline_selector::Selector;

const TRUE: Option<bool> = Some(true);
const FALSE: Option<bool> = Some(false);
const UNKNOWN: Option<bool> = None;

fn sample() -> Message {
    let text = |text: &'static str| Value::String(text.into());
    let properties = [
        ("yes", Value::Bool(true)),
        ("no", Value::Bool(false)),
        ("byte", Value::Byte(2)),
        ("short", Value::Short(2)),
        ("int", Value::Int(2)),
        ("long", Value::Long(2)),
        ("float", Value::Float(0.1)),
        ("double", Value::Double(2.5)),
        ("char", Value::Char(b'x'.into())),
        ("bytes", Value::Bytes(b"x".into())),
        ("list", Value::List([Value::Int(1), text("a")].into_iter().collect())),
        ("nothing", Value::Null),
        ("name", text("it's")),
        ("digits", text("25")),
        ("word", text("True")),
        ("ship", text("a🚢\nz")),
        ("offer", text("50%_off")),
        ("tags", text("red,,blue,")),
        ("pattern", text("^i.'")),
        ("order.\"id\"", Value::Int(7)),
        ("größe", Value::Int(7)),
        ("JMSXUserID", text("claimed")),
    ];
    Message { properties: properties.into_iter().collect(), ..Message::default() }
}

/// Tells false from unknown by asking for the negation too.
#[track_caller]
fn check_with(prefix: &str, message: &Message, redeliveries: u32, cases: &[(&str, Option<bool>)]) {
    for &(condition, expected) in cases {
        let answers = [format!("{prefix}{condition}"), format!("{prefix}NOT ({condition})")].map(|text| {
            Selector::parse(&text).unwrap_or_else(|error| panic!("{text}: {error}")).matches(message, redeliveries)
        });
        assert_eq!(answers, [expected == TRUE, expected == FALSE], "{condition}");
    }
}

#[track_caller]
fn check(cases: &[(&str, Option<bool>)]) {
    check_with("", &sample(), 0, cases);
}

#[test]
fn logic_has_three_values() {
    check(&[
        ("yes", TRUE),
        ("no", FALSE),
        ("missing", UNKNOWN),
        ("nothing", UNKNOWN),
        ("NULL", UNKNOWN),
        ("name", FALSE),
        ("missing OR yes", TRUE),
        ("missing OR no", UNKNOWN),
        ("no OR missing", UNKNOWN),
        ("missing AND no", FALSE),
        ("missing AND yes", UNKNOWN),
        ("yes AND missing", UNKNOWN),
        ("missing IS NULL AND nothing IS NULL AND bytes IS NOT NULL", TRUE),
        ("missing = 1", UNKNOWN),
        ("missing <> 1", UNKNOWN),
        ("1 < missing", UNKNOWN),
        ("missing + 1 > 0", UNKNOWN),
    ]);
}

#[test]
fn activemqs_departures_from_jms_are_kept() {
    check(&[
        ("1 = missing", FALSE),
        ("missing = nothing", TRUE),
        ("NOT int = 3", FALSE),
        ("NOT missing IS NULL", TRUE),
        ("5 / 2 = 2.5", TRUE),
        ("int--1 = 3", TRUE),
    ]);
}

#[test]
fn operators_bind_by_precedence_and_from_the_left() {
    check(&[
        ("yes OR yes AND no", TRUE),
        ("(yes OR yes) AND no", FALSE),
        ("no AND no OR yes", TRUE),
        ("NOT no AND no", FALSE),
        ("1 + 2 * 3 = 7", TRUE),
        ("(1 + 2) * 3 = 9", TRUE),
        ("9 - 3 - 2 = 4", TRUE),
        ("8 / 4 / 2 = 1", TRUE),
        ("- -int = +2", TRUE),
        ("1 < 2 = yes", TRUE),
        ("int BETWEEN 1 AND 1 + 1 AND yes", TRUE),
    ]);
}

#[test]
fn literals_are_javas() {
    check(&[
        ("0x1F = 31 AND 017 = 15 AND 0 = 0L", TRUE),
        ("25e-1 = double AND .25E+1 = double AND 2. = 2 AND 2.5d = double", TRUE),
        ("float = 0.1f", TRUE),
        ("-9223372036854775808 < -9223372036854775807", TRUE),
        ("name = 'it''s' AND '' <> ''''", TRUE),
        ("tRuE aNd NoT fAlSe", TRUE),
    ]);
}

#[test]
fn numbers_are_promoted_as_in_java() {
    check(&[
        ("byte = short AND short = int AND int = long AND long = byte AND 2.0 = short", TRUE),
        ("int < double AND double <= 2.5 AND double >= 2.5 AND double > long", TRUE),
        ("-byte = -2", TRUE),
        ("float = 0.1", FALSE),
        ("16777217 = 16777216f", TRUE),
        ("9007199254740993 = 9007199254740992", FALSE),
        ("2147483647 + 1 = -2147483648", TRUE),
        ("2147483647 + 1L = 2147483648", TRUE),
        ("9223372036854775807 * long = -2", TRUE),
        ("-4 % int = 0 AND -5 % int = -1", TRUE),
        ("1 / 0 > 1e308", TRUE),
        ("0 / 0 = 0 / 0 OR 0 / 0 > 0", FALSE),
    ]);
}

#[test]
fn unlike_types_do_not_compare() {
    check(&[
        ("digits = 25", FALSE),
        ("digits > 1", FALSE),
        ("char = 'x'", FALSE),
        ("yes = 1", FALSE),
        ("bytes = 'x'", FALSE),
        ("digits < name AND no < yes", TRUE),
        ("digits * 2 = 50", UNKNOWN),
        ("1 + digits = 26", UNKNOWN),
        ("-name = 1", UNKNOWN),
    ]);
}

#[test]
fn a_prefix_converts_strings() {
    let cases = [
        ("digits = 25 AND 25 = digits AND digits > 24.5 AND digits BETWEEN 3 AND 30", TRUE),
        ("word = TRUE AND TRUE = word AND name = FALSE", TRUE),
        ("int = '2'", TRUE),
        ("name > 0", FALSE),
        ("digits = '25.0'", FALSE),
    ];
    check_with("convert_string_expressions:", &sample(), 0, &cases);
}

#[test]
fn plus_appends_javas_text_to_a_string() {
    check(&[
        ("name + '!' + 1 + 2 = 'it''s!12'", TRUE),
        ("'' + yes + char + float + double = 'truex0.12.5'", TRUE),
        ("'' + 1e7 + ' ' + 1.5e-4 + ' ' + 1e3 + ' ' + -0.0 = '1.0E7 1.5E-4 1000.0 -0.0'", TRUE),
        ("'' + -1 / 0 + 0 / 0 = '-InfinityNaN'", TRUE),
        ("name + missing = 'x'", UNKNOWN),
    ]);
}

#[test]
fn between_and_in() {
    check(&[
        ("int BETWEEN 2 AND 2", TRUE),
        ("int NOT BETWEEN 3 AND 4", TRUE),
        ("int BETWEEN 3 AND missing", FALSE),
        ("int BETWEEN 1 AND missing", UNKNOWN),
        ("missing NOT BETWEEN 1 AND 2", UNKNOWN),
        ("name BETWEEN 1 AND 2 OR name NOT BETWEEN 1 AND 2", FALSE),
        ("digits IN ('9', '25', '1', '25')", TRUE),
        ("digits NOT IN ('2')", TRUE),
        ("missing NOT IN ('2')", UNKNOWN),
        ("int IN ('2')", UNKNOWN),
    ]);
}

#[test]
fn like() {
    check(&[
        ("ship LIKE 'a__z'", TRUE),
        ("ship LIKE '%🚢_%'", TRUE),
        ("ship LIKE 'a.*'", FALSE),
        ("name LIKE 'IT%'", FALSE),
        ("name LIKE 'it''%''s'", FALSE),
        ("name NOT LIKE 't'", TRUE),
        ("offer LIKE '50!%!_%' ESCAPE '!'", TRUE),
        ("name LIKE '%!_%' ESCAPE '!'", FALSE),
        ("'a!b!' LIKE 'a!b!' ESCAPE '!' AND '!' LIKE '!!' ESCAPE '!'", TRUE),
        ("'' LIKE '' AND '' LIKE '%%'", TRUE),
        ("int LIKE '%'", FALSE),
        ("missing NOT LIKE 'x'", UNKNOWN),
    ]);
}

#[test]
fn names_and_comments() {
    check(&[
        (r#""order.""id""" = 7 AND größe = 7"#, TRUE),
        (r#""NOT" IS NULL AND $a_1 IS NULL AND INT IS NULL AND notes IS NULL"#, TRUE),
        ("int /* = 3 * **/ = -- or 3\r\n\t2", TRUE),
        ("name <> '/* -- '\n", TRUE),
    ]);
}

#[test]
fn a_blank_selector_selects_everything() {
    for blank in ["", " \n", "convert_string_expressions:"] {
        assert!(Selector::parse(blank).unwrap().matches(&sample(), 0));
    }
}

#[test]
fn functions() {
    check(&[
        ("REGEX('t.s$', name) AND REGEX(pattern, name) AND REGEX('^2', double)", TRUE),
        (r"REGEX('^[\d]+\Q%_\E\w{3}$', offer) AND REGEX('\<', '<')", TRUE),
        (r"REGEX('\d|\w', '٣é')", FALSE),
        ("REGEX('x', missing) OR REGEX(missing, 'x')", FALSE),
        (r"REPLACE(digits, '(?<tens>.)(.)', '$2\$${tens}$10') = '5$220'", TRUE),
        ("REPLACE('aab', 'a*', 'x') = 'xxbx'", TRUE),
        ("REPLACE(digits, '2', '$1') = ''", UNKNOWN),
        ("REPLACE(missing, 'a', 'b') = ''", UNKNOWN),
        ("INLIST(MAKELIST('a', (1 + 1)), long) AND INLIST(list, 'a') AND INLIST(list, 1)", TRUE),
        ("INLIST(MAKELIST('2', missing), int) OR INLIST(MAKELIST(missing), missing)", FALSE),
        ("INLIST(SPLIT(tags, ','), 'blue') AND INLIST(SPLIT(tags, ','), '')", TRUE),
        ("INLIST(SPLIT(tags, ',', 2), ',blue,') AND INLIST(SPLIT('a,', ',', -1), '')", TRUE),
        ("INLIST(SPLIT('a,,', ','), '') OR INLIST(SPLIT('ab', ''), '')", FALSE),
        ("INLIST(SPLIT(missing, ','), 'a')", UNKNOWN),
        ("INLIST(name, 'a')", UNKNOWN),
    ]);
}

#[test]
fn headers() {
    let producer = ProducerId { connection: "ID:host-1".into(), session: 2, value: 3 };
    let message = Message {
        id: MessageId { producer, sequence: 4, text: None },
        destination: Destination::queue("dead"),
        original_destination: Some(Destination::topic("orders")),
        persistent: true,
        priority: 7,
        timestamp: 10,
        expiration: 20,
        arrival: 30,
        correlation_id: Some("c".into()),
        reply_to: Some(Destination::queue("r".repeat(200))),
        jms_type: Some("t".into()),
        group_id: Some("g".into()),
        group_sequence: 5,
        user_id: Some("u".into()),
        broker_path: vec!["east".into(), "west".into()],
        ..sample()
    };
    let set = [
        ("JMSMessageID = 'ID:host-1:2:3:4'", TRUE),
        ("JMSDestination = 'topic://orders' AND JMSReplyTo LIKE 'queue://r%r'", TRUE),
        ("JMSDeliveryMode = 'PERSISTENT' AND JMSPriority = 7", TRUE),
        ("JMSTimestamp = 10 AND JMSExpiration = 20 AND JMSActiveMQBrokerInTime = 30", TRUE),
        ("JMSCorrelationID = 'c' AND JMSType = 't' AND JMSXUserID = 'u'", TRUE),
        ("JMSXGroupID = 'g' AND JMSXGroupSeq = 5", TRUE),
        ("JMSRedelivered AND JMSXDeliveryCount = 3", TRUE),
        ("JMSActiveMQBrokerPath = '[east, west]'", TRUE),
    ];
    check_with("", &message, 2, &set);
    check(&[
        ("JMSDestination = 'queue://' AND JMSDeliveryMode = 'NON_PERSISTENT'", TRUE),
        ("JMSReplyTo IS NULL AND JMSType IS NULL AND JMSCorrelationID IS NULL AND JMSXGroupID IS NULL", TRUE),
        ("NOT JMSRedelivered AND JMSXDeliveryCount = 1", TRUE),
        ("JMSXUserID = 'claimed' AND JMSActiveMQBrokerPath = 'null'", TRUE),
        ("JMSActiveMQBrokerOutTime = 0 AND NOT JMSXGroupFirstForConsumer AND JMSXProducerTXID IS NULL", TRUE),
    ]);
}
