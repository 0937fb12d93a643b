package towline;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import org.apache.dubbo.config.ApplicationConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.RegistryConfig;
import org.apache.dubbo.config.bootstrap.DubboBootstrap;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.RpcException;

/** Dubbo's own consumer, for comparisons. The arguments are NAME=VALUE settings, of which "task" says what to do. */
final class Consumer {
    private final Settings settings;

    private Consumer(Settings settings) {
        this.settings = settings;
    }

    public static void main(String[] arguments) throws Exception {
        Exit.onFailureOf(Thread.currentThread());
        Loopback.confine();
        Consumer consumer = new Consumer(Settings.of(arguments));
        switch (consumer.settings.get("task")) {
            case "pick" -> consumer.pick();
            case "stalled" -> consumer.stalled();
            case "speed" -> consumer.speed();
            default -> throw new IllegalArgumentException("the tasks are pick, stalled and speed");
        }
        // An orderly exit would take seconds.
        Runtime.getRuntime().halt(0);
    }

    /** Prints the provider that consistent hashing picks for key-0, key-1 and so on. */
    private void pick() {
        ReferenceConfig<Orders> reference = reference(Orders.class);
        reference.setLoadbalance("consistenthash");
        // A retry would go to another provider.
        reference.setRetries(0);
        reference.setTimeout(60_000);
        Orders orders = start(reference);
        for (int key = 0; key < settings.number("keys"); key++) {
            System.out.println("picked " + orders.who("key-" + key));
        }
    }

    /** Places orders at a steady rate with Dubbo's defaults, and prints how long the calls took. */
    private void stalled() throws Exception {
        Orders orders = start(reference(Orders.class));
        orders.export();
        int rate = settings.number("rate");
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<Long>> calls = new ArrayList<>();
        long start = System.nanoTime();
        for (int call = 0; call < rate * settings.number("seconds"); call++) {
            TimeUnit.NANOSECONDS.sleep(start + TimeUnit.SECONDS.toNanos(call) / rate - System.nanoTime());
            String id = "java-" + call;
            calls.add(threads.submit(() -> millisToFail(orders, id)));
        }
        List<Long> millis = new ArrayList<>();
        for (Future<Long> call : calls) {
            millis.add(call.get());
        }
        millis.sort(null);
        System.out.printf(
                "calls=%d median_ms=%d longest_ms=%d%n",
                millis.size(), millis.get(millis.size() / 2), millis.get(millis.size() - 1));
    }

    private static long millisToFail(Orders orders, String id) {
        long start = System.nanoTime();
        try {
            throw new IllegalStateException(orders.place(id) + " is not stalled");
        } catch (RpcException expected) {
            return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - start);
        }
    }

    /** Keeps a number of echoes in flight, and prints their rate and their cost after a warm-up. */
    private void speed() throws InterruptedException {
        boolean blocking = settings.get("style").equals("blocking");
        ReferenceConfig<Values> reference = reference(Values.class);
        reference.setTimeout(10_000);
        reference.setAsync(!blocking);
        Values values = start(reference);
        String text = "x".repeat(settings.number("size"));
        LongAdder calls = new LongAdder();
        int inFlight = settings.number("in-flight");
        if (blocking) {
            for (int thread = 0; thread < inFlight; thread++) {
                repeat(() -> check(text, values.echoText(text), calls));
            }
        } else {
            Semaphore window = new Semaphore(inFlight);
            repeat(() -> {
                window.acquireUninterruptibly();
                values.echoText(text);
                RpcContext.getServiceContext().<String>getCompletableFuture().whenComplete((echo, failure) -> {
                    check(text, failure == null ? echo : failure, calls);
                    window.release();
                });
            });
        }

        OperatingSystemMXBean system = ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        TimeUnit.SECONDS.sleep(settings.number("warm-up"));
        calls.reset();
        long cpuBefore = system.getProcessCpuTime();
        TimeUnit.SECONDS.sleep(settings.number("seconds"));
        long made = calls.sum();
        System.out.printf(
                "calls_per_second=%d cpu_ns_per_call=%d%n",
                made / settings.number("seconds"), (system.getProcessCpuTime() - cpuBefore) / made);
    }

    private static void check(String text, Object echo, LongAdder calls) {
        if (!text.equals(echo)) {
            Exit.with(new IllegalStateException("wrong echo: " + echo));
        }
        calls.increment();
    }

    private static void repeat(Runnable step) {
        Thread thread = new Thread(() -> {
            while (true) {
                step.run();
            }
        });
        Exit.onFailureOf(thread);
        thread.start();
    }

    private <T> ReferenceConfig<T> reference(Class<T> type) {
        ReferenceConfig<T> reference = new ReferenceConfig<>();
        reference.setInterface(type);
        reference.setProtocol(settings.get("protocol", "dubbo"));
        return reference;
    }

    private <T> T start(ReferenceConfig<T> reference) {
        ApplicationConfig application = new ApplicationConfig("java-consumer");
        // Otherwise a consumer on 3.2 listens too, to serve its metadata.
        application.setRegisterConsumer(false);
        DubboBootstrap.getInstance()
                .application(application)
                .registry(new RegistryConfig(settings.get("registry")))
                .reference(reference)
                .start();
        System.out.println("consuming");
        return reference.get();
    }
}
