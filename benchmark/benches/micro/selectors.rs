use std::hint::black_box;

use criterion::Criterion;
use towline_message::Destination;
use towline_selector::Selector;

const SELECTORS: [(&str, &str); 3] = [
    ("equals", "shop = 7"),
    ("like", "region LIKE 'eu-%'"),
    ("three terms", "region IN ('eu-west', 'uk') AND total BETWEEN 100 AND 500 AND JMSPriority < 9"),
];

pub(crate) fn measure(criterion: &mut Criterion) {
    let order = crate::order(&Destination::queue("orders"), 7);
    for (name, text) in SELECTORS {
        let selector = Selector::parse(text).unwrap();
        assert!(selector.matches(&order, 0));
        criterion.bench_function(&format!("selectors/{name}"), |b| b.iter(|| selector.matches(black_box(&order), 0)));
    }
}
