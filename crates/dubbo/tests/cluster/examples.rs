#![expect(dead_code, reason = "each `main` only reads the URL")]

use towline_testbed::dubbo::Provider;

use crate::support::{Fleet, registry, total};

#[path = "../../examples/browse.rs"]
mod browse;
#[path = "../../examples/place_order.rs"]
mod place_order;

#[tokio::test]
async fn the_examples_run() {
    let fleet = Fleet::shared().await;
    browse::run(&registry()).await.unwrap();
    place_order::run(&registry()).await.unwrap();
    assert_eq!(total(fleet.all(), Provider::runs, "7"), 1);
}
