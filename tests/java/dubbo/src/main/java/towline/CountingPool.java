package towline;

import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import org.apache.dubbo.common.URL;
import org.apache.dubbo.common.threadpool.ThreadPool;
import org.apache.dubbo.common.threadpool.support.fixed.FixedThreadPool;

/** Dubbo's default pool, which also counts the requests that it turns away unread. */
public final class CountingPool implements ThreadPool {
    @Override
    public Executor getExecutor(URL url) {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) new FixedThreadPool().getExecutor(url);
        // Triple offers one request's task again for each of its frames.
        Set<Runnable> counted = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
        pool.setRejectedExecutionHandler((task, executor) -> {
            if (counted.add(task)) {
                Tally.ATTEMPTS.add("turned away");
            }
            throw new RejectedExecutionException("Thread pool is EXHAUSTED!");
        });
        return pool;
    }
}
