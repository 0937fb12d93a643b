//! XML, placeholders and properties files.

use super::{LISTENER, Outcome, broker, import, import_files};

const CONFIGURER: &str = "<bean class='org.springframework.beans.factory.config.PropertyPlaceholderConfigurer'>\
    <property name='locations'><value>file:${activemq.conf}/p.properties</value></property></bean>";

fn named(name: &str, properties: Option<&str>, defined: &[(&str, &str)]) -> Outcome {
    let xml = format!("<beans>{CONFIGURER}<broker brokerName='{name}'>{LISTENER}</broker></beans>");
    let files = [("a.xml", Some(xml.as_str())), ("p.properties", properties)];
    import_files(&Vec::from_iter(files.into_iter().filter_map(|(name, text)| Some((name, text?)))), defined).unwrap()
}

#[test]
fn each_element_has_its_line_in_the_report() {
    let xml = format!(
        "<beans>\n<broker useJmx='true'\n brokerName='east'>\n{LISTENER}\n<networkConnectors>\n\
         <networkConnector password='secret'/></networkConnectors></broker></beans>"
    );
    let report = import(&xml).report;
    assert_eq!(
        Vec::from_iter(report.iter().map(|line| line.rsplit_once(">: ").unwrap().0)),
        [
            "a.xml:1: mapped <beans",
            "a.xml:2: mapped <broker",
            "a.xml:2: ignored <broker useJmx",
            "a.xml:3: mapped <broker brokerName",
            "a.xml:4: mapped <transportConnectors",
            "a.xml:4: mapped <transportConnector",
            "a.xml:5: unsupported <networkConnectors",
            "a.xml:6: unsupported <networkConnector",
        ]
    );
}

#[test]
fn what_is_not_sound_xml_is_refused_with_its_line() {
    let deep = format!("<beans>\n{}{}</beans>", "<a>".repeat(100_000), "</a>".repeat(100_000));
    let wide = format!("<beans>\n<a{}/></beans>", String::from_iter((0..1001).map(|n| format!(" a{n} = '>'"))));
    for (xml, expected) in [
        (&b"<beans>\n<broker>\n</beans>"[..], "a.xml:3: broken XML: expected 'broker'"),
        (b"<beans>\r\n<broker>\r\n", "a.xml:2: broken XML: the file ends"),
        (b"<beans>\r<broker uri='a&secret;'/></beans>", "a.xml:2: broken XML: an unknown entity"),
        (b"\n<!DOCTYPE beans [<!ENTITY e SYSTEM 'p.properties'>]><beans>&e;</beans>", "a.xml:2: a DOCTYPE is refused"),
        (b"<beans>\n<!-- \xe9 --></beans>", "a.xml:2: this is not UTF-8"),
        (b"\xff\xfe<\0a\0/\0>\0", "UTF-16"),
        (b"", "a.xml:1: broken XML"),
        (deep.as_bytes(), "a.xml:2: elements nest over 64 deep"),
        (wide.as_bytes(), "a.xml:2: an element has over 1000 attributes"),
        (&vec![b' '; (4 << 20) + 1], "over the limit of 4 MiB"),
    ] {
        let error = import_files(&[("a.xml", xml)], &[]).unwrap_err();
        assert!(error.contains(expected) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn a_file_of_another_kind_is_refused() {
    import("<project/>").refuses("neither");
    import("<beans><import resource='b.xml'/></beans>").refuses("no <broker>");
    import(&format!("<beans><broker>{LISTENER}</broker><broker/></beans>")).refuses("only one broker");
    broker("persistent='maybe'", "").refuses("<broker persistent>: give true or false");
}

#[test]
fn placeholders_are_found_in_springs_order() {
    let properties = Some("a=file\nb=${a}!\nwhich=b\nFROM_ENV=file too");
    named("${a} ${b} ${${which}} ${FROM_ENV} ${c:x:y} ${", properties, &[])
        .gives("name = 'file file! file! file too x:y $${'");
    named("${b} ${FROM_ENV}", Some("b=${a}"), &[("a", "${as it is}")]).gives("name = '$${as it is} env'");
    named("${c}", properties, &[]).refuses("${c} has no value");
    named("#{1 + 1}", properties, &[]).refuses("Spring expression");
    broker("brokerName='${a}'", "").gives("name = '$${a}'");
}

#[test]
fn a_configurer_can_put_the_environment_first() {
    let with = |properties: &str| {
        let configurer = CONFIGURER.replace("</bean>", &format!("{properties}</bean>"));
        let xml = format!("<beans>{configurer}<broker brokerName='${{FROM_ENV}}'>{LISTENER}</broker></beans>");
        import_files(&[("a.xml", xml.as_str()), ("p.properties", "FROM_ENV=file")], &[]).unwrap()
    };
    let mode = |mode| format!("<property name='systemPropertiesModeName' value='SYSTEM_PROPERTIES_MODE_{mode}'/>");
    with(&mode("OVERRIDE")).gives("name = 'env'");
    with(&mode("FALLBACK")).gives("name = 'file'");
    with(&mode("NEVER")).refuses("what placeholders stand for");
    with("<property name='searchSystemEnvironment' value='true'/>").gives("name = 'file'");
    with("<property name='searchSystemEnvironment' value='false'/>").refuses("what placeholders stand for");
    with(&"<property name='location' value='p.properties'/>".repeat(100)).refuses("from 100 files");
}

#[test]
fn a_default_does_not_stand_in_for_what_an_unread_file_may_hold() {
    named("east", None, &[]).gives("name = 'east'").says("unsupported <value>: cannot read p.properties");
    named("${a:default}", None, &[]).refuses("a properties file is missing");
    named("${a:default}", None, &[("a", "given")]).gives("name = 'given'");
    import(&format!("<beans><import resource='b.xml'/><broker brokerName='${{a}}'>{LISTENER}</broker></beans>"))
        .refuses("${a} has no value");
}

#[test]
fn placeholders_that_never_end_are_refused() {
    named("${a}", Some("a=${b}\nb=${a}"), &[]).refuses("in a circle");
    let doubling =
        String::from_iter((0..9).map(|level| format!("p{level}={}\n", format!("${{p{}}}", level + 1).repeat(9))));
    named("${p0}", Some(&format!("{doubling}p9={}", "x".repeat(1000))), &[]).refuses("over 16 MiB");
}

#[test]
fn properties_are_read_as_java_reads_them() {
    for (text, name) in [
        ("a=b", "b"),
        ("\u{feff}a : b=c\r\n", "b=c"),
        ("# a=x \\\n  a\tb", "b"),
        ("a=x\r! no\ra=b\\\r   c\\\\\rd", "bc\\\\"),
        ("\\u0061=\\u00e9\\ud83d\\ude00\\t\\#", "é😀\\t#"),
        ("a=é", "Ã©"),
    ] {
        named("${a}", Some(text), &[]).gives(&format!("name = \"{name}\""));
    }
    named("${a}", Some("\na=\\u12"), &[]).refuses("p.properties:2: a Unicode escape is broken");
}
