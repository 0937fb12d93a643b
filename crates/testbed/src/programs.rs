//! Builds the programs that tests start, each at most once in a process.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::SystemTime;

use crate::dubbo::Release;

const WORKSPACE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Options that trade a JVM's top speed for a quick start and little memory.
const QUICK_START: [&str; 5] =
    ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmx768m"];

pub(crate) fn towline() -> Command {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
        // Cargo sets the second for the tests of the binary's own package.
        let given = env::var_os("TOWLINE_BINARY").or_else(|| env::var_os("CARGO_BIN_EXE_towline"));
        given.map_or_else(build_towline, PathBuf::from)
    });
    Command::new(&*BINARY)
}

pub(crate) fn classic(main_class: &str) -> Command {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| build_module("peers", "classic"));
    java(&CLASS_PATH, main_class)
}

pub(crate) fn artemis(main_class: &str) -> Command {
    static CLASS_PATH: LazyLock<String> = LazyLock::new(|| build_module("peers", "artemis"));
    java(&CLASS_PATH, main_class)
}

pub(crate) fn dubbo(release: Release, main_class: &str) -> Command {
    static V3_3: LazyLock<String> = LazyLock::new(|| build_module("dubbo", "3.3"));
    static V3_2: LazyLock<String> = LazyLock::new(|| build_module("dubbo", "3.2"));
    let mut command = match release {
        Release::V3_3 => java(&V3_3, main_class),
        Release::V3_2 => java(&V3_2, main_class),
    };
    // Dubbo 3.2's Hessian reads the private fields of exceptions and numbers.
    let opens =
        ["lang", "math", "time", "util"].map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED"));
    command.env("JDK_JAVA_OPTIONS", opens.join(" "));
    command
}

fn java(class_path: &str, main_class: &str) -> Command {
    let mut java = Command::new("java");
    java.args(QUICK_START);
    // Without these, ActiveMQ briefly listens on every interface to make its ids unique.
    java.args(["-Dactivemq.idgenerator.hostname=localhost", "-Dactivemq.idgenerator.localport=1"]);
    java.args(["-Djava.net.preferIPv4Stack=true", "-Dfile.encoding=UTF-8"]);
    java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    java.args(["--class-path", class_path, &format!("towline.{main_class}")]);
    java
}

/// The same Java broker, with the JVM's own choice of compilers and collector, a heap of 2 GiB, and the broker's
/// recommended settings.
pub(crate) fn at_full_speed(quick: &Command) -> Command {
    let mut java = Command::new(quick.get_program());
    java.args(["-Xms2g", "-Xmx2g", "-Djava.library.path=."]);
    java.args(quick.get_args().skip(QUICK_START.len())).arg("tuned=true");
    java
}

fn build_towline() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(WORKSPACE).args(["build", "--bin", "towline", "--message-format", "json-render-diagnostics"]);
    // Build scripts watch these, so passing on the test's own would rebuild dependencies every time.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let messages = build(&mut cargo);
    let mut messages = serde_json::Deserializer::from_slice(&messages).into_iter::<serde_json::Value>();
    messages.find_map(|message| message.unwrap()["executable"].as_str().map(PathBuf::from)).unwrap()
}

/// Returns the module's class path.
fn build_module(parent: &str, name: &str) -> String {
    let java = Path::new(WORKSPACE).join("tests/java");
    let parent = java.join(parent);
    let module = parent.join(name);
    let target = module.join("target");
    fs::create_dir_all(&target).unwrap();
    // Several test processes may get here at once.
    let lock = File::create(target.join("lock")).unwrap();
    lock.lock().unwrap();

    let poms = [&java, &java.join("peers"), &parent, &module].map(|folder| folder.join("pom.xml"));
    let mut sources = poms.into_iter().chain([module.join("src"), parent.join("src")]).filter(|path| path.exists());
    let stamp = target.join("built");
    if !stamp.exists() || sources.any(|source| last_change(&source) > last_change(&stamp)) {
        build(Command::new("mvn").current_dir(&module).args(["--batch-mode", "--quiet", "compile"]));
        File::create(stamp).unwrap();
    }
    format!("{}:{}", target.join("classes").display(), fs::read_to_string(target.join("classpath")).unwrap())
}

fn last_change(path: &Path) -> SystemTime {
    let inside = fs::read_dir(path).into_iter().flatten().map(|entry| last_change(&entry.unwrap().path()));
    inside.fold(path.metadata().unwrap().modified().unwrap(), SystemTime::max)
}

/// Returns the tool's standard output.
fn build(tool: &mut Command) -> Vec<u8> {
    let output =
        tool.output().unwrap_or_else(|error| panic!("cannot run {tool:?} (scripts/test installs it): {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let complaints: Vec<_> = stdout.lines().filter(|line| !line.starts_with('{')).chain(stderr.lines()).collect();
    assert!(output.status.success(), "{tool:?} failed:\n{}", complaints.join("\n"));
    output.stdout
}
