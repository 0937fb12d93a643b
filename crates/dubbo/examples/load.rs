//! The Rust side of `scripts/compare-consumers`. It takes the same NAME=VALUE settings as `Consumer.java`.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use towline_dubbo::{Client, Service, Settings};

type Failure = Box<dyn Error + Send + Sync>;

struct Options(HashMap<String, String>);

impl Options {
    fn get(&self, name: &str) -> Result<&str, Failure> {
        Ok(self.0.get(name).ok_or_else(|| format!("the setting {name} is missing"))?)
    }

    fn number(&self, name: &str) -> Result<u32, Failure> {
        Ok(self.get(name)?.parse()?)
    }

    fn seconds(&self, name: &str) -> Result<Duration, Failure> {
        Ok(Duration::from_secs(self.number(name)?.into()))
    }

    async fn open(&self, interface: &str, settings: Settings) -> Result<Service, Failure> {
        let client = Client::connect(self.get("registry")?).await?;
        Ok(client.service(interface).protocol(self.get("protocol")?).settings(settings).open().await?)
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let pairs =
        std::env::args().filter_map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())));
    let options = Options(pairs.collect());
    match options.get("task")? {
        "stalled" => stalled(&options).await,
        "speed" => speed(&options).await,
        _ => Err("the tasks are stalled and speed".into()),
    }
}

/// Places orders at a steady rate, as eager to retry as the library lets a caller be, and prints how long they took.
async fn stalled(options: &Options) -> Result<(), Failure> {
    let settings = Settings::new().idempotent(true).attempt_timeout(Duration::from_millis(300));
    let orders = options.open("towline.Orders", settings).await?;
    let (rate, start, mut calls) = (options.number("rate")?, Instant::now(), JoinSet::new());
    for call in 0..rate * options.number("seconds")? {
        sleep_until(start + Duration::from_secs(call.into()) / rate).await;
        let orders = orders.clone();
        calls.spawn(async move {
            let began = Instant::now();
            let result = orders.call::<String>("place", (format!("rust-{call}"),)).await;
            result.map_or(Ok(began.elapsed().as_millis()), |name| Err(format!("{name} is not stalled")))
        });
    }
    let mut millis = calls.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    millis.sort_unstable();
    println!("calls={} median_ms={} longest_ms={}", millis.len(), millis[millis.len() / 2], millis[millis.len() - 1]);
    Ok(())
}

/// Keeps a number of echoes in flight, and prints their rate and their cost after a warm-up.
async fn speed(options: &Options) -> Result<(), Failure> {
    let values = options.open("towline.Values", Settings::new().timeout(Duration::from_secs(10))).await?;
    let text = "x".repeat(options.number("size")? as usize);
    let (calls, mut callers) = (Arc::new(AtomicU64::new(0)), JoinSet::new());
    for _ in 0..options.number("in-flight")? {
        callers.spawn(echo_until_failure(values.clone(), text.clone(), calls.clone()));
    }

    sleep(options.seconds("warm-up")?).await;
    calls.store(0, Relaxed);
    let cpu_before = cpu_time()?;
    sleep(options.seconds("seconds")?).await;
    let (made, cpu) = (calls.load(Relaxed), cpu_time()? - cpu_before);
    if let Some(failure) = callers.try_join_next() {
        return Err(failure?);
    }
    let rate = made / u64::from(options.number("seconds")?);
    println!("calls_per_second={rate} cpu_ns_per_call={}", cpu.as_nanos() / u128::from(made));
    Ok(())
}

async fn echo_until_failure(values: Service, text: String, calls: Arc<AtomicU64>) -> Failure {
    loop {
        match values.call::<String>("echoText", (&text,)).await {
            Ok(echo) if echo == text => calls.fetch_add(1, Relaxed),
            Ok(echo) => return format!("wrong echo: {echo}").into(),
            Err(error) => return error.into(),
        };
    }
}

fn cpu_time() -> Result<Duration, Failure> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}
