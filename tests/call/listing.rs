use towline_testbed::ZooKeeper;
use towline_testbed::dubbo::{HOST, ORDERS};

use crate::{SETUPS, call};

#[test]
fn lists_services_providers_and_methods() {
    for setup in &*SETUPS {
        assert_eq!(call(&setup.registry, &["--list"]).succeeded(), "towline.Orders\ntowline.Values\n");

        let printed = call(&setup.registry, &[ORDERS, "--list"]).succeeded();
        let provider = format!("    tri://{HOST}:{} application=shop", setup.provider.address("tri").port());
        for line in ["eu/towline.Orders:2.0\n", &provider, "    java.lang.String sleep(java.lang.String, int)\n"] {
            assert!(printed.contains(line), "{line:?} is not in:\n{printed}");
        }
        assert!(!printed.contains("secret"));

        let one_group = call(&setup.registry, &["eu/towline.Orders", "--list"]).succeeded();
        assert_eq!(one_group.matches("providers:").count(), 1);
    }
}

#[test]
fn the_registrys_text_stays_on_its_line() {
    let zookeeper = ZooKeeper::shared();
    zookeeper.put("/odd/a.B/providers/tri%3A%2F%2F127.0.0.1%3A1%2Fa.B%3Fapplication%3Da%0A%1B%26methods%3Db", "");
    let printed = call(&zookeeper.url("/odd"), &["a.B", "--list"]).succeeded();
    assert_eq!(printed, "a.B\n  providers:\n    tri://127.0.0.1:1 application=a\\n\\u{1b}\n  methods:\n    b\n");
}
