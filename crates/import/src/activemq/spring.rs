//! What stands around the broker: other beans, and the sources of placeholders.

use std::path::{self, Path, PathBuf};

use crate::properties;
use crate::report::Setting;
use crate::report::Verdict::{Ignored, Refused, Unsupported};
use crate::xml::{Attribute, Element};

const MAX_PROPERTIES_FILES: usize = 100;

/// Finds the broker, and prepares the placeholders for it.
pub(super) fn broker(root: Element) -> Option<Element> {
    define_folders(root);
    if root.name() == "broker" {
        root.source.placeholders.borrow_mut().keeps_unknown = true;
        return Some(root);
    }
    let Some(broker) = root.child("broker") else {
        root.refused("it has no <broker>; if an <import> brings one, give that file");
        return None;
    };
    root.opened().apply(&[
        ("description alias default-lazy-init default-autowire", Ignored, "it is for Spring"),
        ("import", Unsupported, "the file is not read; if it starts the web console, set `http` to have Towline's"),
        ("beans", Refused, "Spring's profiles are not read; move the beans of the active one out of it"),
    ]);
    root.named("broker").skip(1).for_each(|other| other.refused("one file can have only one broker"));
    let configurers = Vec::from_iter(root.children().filter(|child| is_configurer(*child)));
    configurers.iter().for_each(|configurer| read_configurer(configurer.opened()));
    let keeps_unknown = configurers.is_empty() && root.child("import").is_none();
    root.source.placeholders.borrow_mut().keeps_unknown = keeps_unknown;
    Some(broker)
}

/// For the end, when the broker has taken the beans that it uses.
pub(super) fn leave_other_beans(root: Element) {
    if root.name() == "beans" {
        root.rest(Unsupported, "Towline runs no Java beans");
    }
}

/// What ActiveMQ's start script defines, for a file that stands in its `conf` folder.
fn define_folders(root: Element) {
    let mut placeholders = root.source.placeholders.borrow_mut();
    placeholders.has_expressions = true;
    let mut define = |name: &str, folder: &Path| {
        let value = placeholders.variables.defined.entry(name.into()).or_insert(folder.display().to_string());
        absolute(value.as_ref())
    };
    let above = |path: &Path| path.parent().unwrap_or(path).to_owned();
    let conf = define("activemq.conf", &above(&absolute(&root.place().file)));
    let home = define("activemq.home", &above(&conf));
    let base = define("activemq.base", &home);
    define("activemq.data", &base.join("data"));
    define("java.security.auth.login.config", &conf.join("login.config"));
}

/// A system property that [`define_folders`] has set.
pub(super) fn defined_path(element: Element, name: &str) -> PathBuf {
    absolute(element.source.placeholders.borrow().variables.defined[name].as_ref())
}

/// So that the result holds wherever it is saved.
fn absolute(path: &Path) -> PathBuf {
    path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The local file that Spring would find. ActiveMQ's class path starts with its `conf` folder.
pub(super) fn resource(element: Element, location: &str) -> Result<PathBuf, String> {
    let location = location.trim();
    let conf = defined_path(element, "activemq.conf");
    if let Some(path) = location.strip_prefix("file:") {
        let path = path.strip_prefix("//").unwrap_or(path);
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        Ok(absolute(path.as_ref().as_ref()))
    } else if let Some(path) = location.strip_prefix("classpath:") {
        Ok(conf.join(path.trim_start_matches('/')))
    } else if location.contains("://") {
        Err("only local files are read".into())
    } else {
        Ok(if Path::new(location).exists() { absolute(location.as_ref()) } else { conf.join(location) })
    }
}

fn is_configurer(element: Element) -> bool {
    let is_of_class = element.attribute("class").is_some_and(|class| class.raw().ends_with("Configurer"));
    matches!(element.name(), "property-placeholder" | "property-override") || element.name() == "bean" && is_of_class
}

fn read_configurer(configurer: Element) {
    const KNOWN: [&str; 3] = [
        "PropertyPlaceholderConfigurer",
        "PropertySourcesPlaceholderConfigurer",
        "EncryptablePropertyPlaceholderConfigurer",
    ];
    let class = configurer.identity("class");
    let is_known = |class: &String| class.rsplit('.').next().is_some_and(|name| KNOWN.contains(&name));
    if configurer.name() != "property-placeholder" && !class.as_ref().is_some_and(is_known) {
        return configurer.refused("it may change any of the broker's settings, in ways that the import cannot follow");
    }
    configurer.apply(&[("constructor-arg ignore-unresolvable ignore-resource-not-found", Ignored, "it is for Spring")]);
    if let Some((locations, attribute)) = configurer.text("location") {
        locations.split(',').for_each(|location| load(configurer, location, &attribute));
    }
    for property in configurer.named("property") {
        let value = property.attribute("value").map(Attribute::raw);
        match (property.identity("name").as_deref(), value) {
            (Some("location" | "locations"), _) => {
                property.opened();
                if let Some((location, attribute)) = property.text("value") {
                    load(configurer, &location, &attribute);
                }
                let lists = property.within(&["list"]).chain(property.within(&["array"]));
                for value in property.children().chain(lists).filter(|child| child.name() == "value") {
                    value.content().inspect(|location| load(configurer, location, &value));
                }
            }
            (Some("systemPropertiesModeName"), Some("SYSTEM_PROPERTIES_MODE_OVERRIDE")) => {
                property.identity("value");
                property.mapped("the environment beats the properties files");
                configurer.source.placeholders.borrow_mut().prefers_environment = true;
            }
            (Some("systemPropertiesModeName"), Some("SYSTEM_PROPERTIES_MODE_FALLBACK"))
            | (Some("searchSystemEnvironment"), Some("true")) => property.ignored("it is the default"),
            (Some("ignoreResourceNotFound" | "ignoreUnresolvablePlaceholders"), _) => {
                property.ignored("a placeholder that is needed and has no value always fails the import");
            }
            _ => property.refused("it may change what placeholders stand for; remove it, and give them with -D"),
        }
    }
}

/// A file that is missing fails the import only if a placeholder could come from it.
fn load<'a>(configurer: Element, location: &str, setting: &impl Setting<'a>) {
    if configurer.source.placeholders.borrow().files_read == MAX_PROPERTIES_FILES {
        return setting.refused(format_args!("placeholders may come from {MAX_PROPERTIES_FILES} files"));
    }
    let read = resource(configurer, location).and_then(|path| {
        properties::read(&path).map(|properties| (path, properties)).map_err(|error| error.to_string())
    });
    let mut placeholders = configurer.source.placeholders.borrow_mut();
    placeholders.files_read += 1;
    match read {
        Ok((path, properties)) => {
            setting.mapped(format_args!("placeholders are read from {}", path.display()));
            placeholders.properties.extend(properties.into_iter().map(|property| (property.key, property.value)));
        }
        Err(cause) => {
            setting.unsupported(&cause);
            placeholders.gap.get_or_insert(format!("a properties file is missing ({cause})"));
        }
    }
}
