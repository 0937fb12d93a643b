package towline;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A {@code towline serve} process. It keeps its data folder and its port from one start to the next. */
final class Broker {
    private final Path data;
    private final List<String> flags;
    private final StringBuffer log = new StringBuffer();
    /** The running process's lines that nobody has waited for yet. An empty one marks its end. */
    private BlockingQueue<Optional<String>> unread;
    private volatile Process process;
    private volatile int port;

    Broker(Path data, List<String> flags) {
        this.data = data;
        this.flags = flags;
    }

    /** Returns once the broker listens. */
    void start() throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(List.of(System.getProperty("towline.binary"), "serve"));
        command.addAll(List.of("--data", data.toString(), "--openwire", "127.0.0.1:" + port));
        command.addAll(flags);
        process = new ProcessBuilder(command).redirectErrorStream(true).start();
        unread = follow(process);
        port = Integer.parseInt(awaitLog("listening for OpenWire on 127\\.0\\.0\\.1:(\\d+)").group(1));
    }

    private BlockingQueue<Optional<String>> follow(Process source) {
        BlockingQueue<Optional<String>> lines = new LinkedBlockingQueue<>();
        new Thread(() -> {
            try {
                source.inputReader(StandardCharsets.UTF_8).lines().forEach(line -> {
                    log.append(line).append('\n');
                    lines.add(Optional.of(line));
                });
            } finally {
                lines.add(Optional.empty());
            }
        }).start();
        return lines;
    }

    /** Waits for the next log line in which the expression is found. */
    MatchResult awaitLog(String regex) throws InterruptedException {
        Matcher matcher = Pattern.compile(regex).matcher("");
        while (!matcher.find()) {
            matcher.reset(unread.take().orElseThrow(() -> new AssertionError("it exited before logging " + regex)));
        }
        return matcher.toMatchResult();
    }

    /** Sends SIGTERM, and returns the exit status. */
    int terminate() throws InterruptedException {
        // Unlike the process's own methods, its handle's leave the log's pipe open.
        process.toHandle().destroy();
        return process.waitFor();
    }

    /** Sends SIGKILL, and waits for the process to end. */
    void kill() throws InterruptedException {
        if (process != null) {
            process.toHandle().destroyForcibly();
            process.waitFor();
        }
    }

    void killAndRestart() throws IOException, InterruptedException {
        kill();
        start();
    }

    long pid() {
        return process.pid();
    }

    int port() {
        return port;
    }

    String log() {
        return log.toString();
    }
}
