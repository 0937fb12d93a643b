package towline;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

/** Does the same to Towline and to ActiveMQ. Its tests share the two, each with destinations of its own. */
abstract class Comparison {
    interface Step {
        void on(Side side) throws Exception;
    }

    interface Look<T> {
        T at(Side side) throws Exception;
    }

    private static Broker broker;
    private static Classic classic;
    static Side ours;
    static Side theirs;

    @BeforeAll
    static void start(@TempDir Path folder) throws Exception {
        broker = new Broker(folder.resolve("towline"), List.of("--http", "127.0.0.1:0"));
        broker.start();
        String port = Pattern.compile("HTTP on .*:(\\d+)").matcher(broker.log()).results().findFirst().get().group(1);
        ours = new Side(broker.port(), Integer.parseInt(port));
        classic = new Classic("localhost", folder.resolve("classic"));
        theirs = new Side(classic.openWirePort(), classic.httpPort());
    }

    @AfterAll
    static void stop() throws Exception {
        broker.kill();
        classic.stop();
    }

    @AfterEach
    void disconnect() throws Exception {
        onBoth(Side::disconnect);
    }

    static void onBoth(Step step) throws Exception {
        step.on(theirs);
        step.on(ours);
    }

    /** Does it once on each, and returns what both gave. */
    static <T> T same(Look<T> look) throws Exception {
        T expected = look.at(theirs);
        assertEquals(expected, look.at(ours));
        return expected;
    }

    /** As {@link #same}, for counts that a broker updates after it has answered. */
    static <T> T settled(Look<T> look) throws Exception {
        Instant deadline = Instant.now().plusSeconds(10);
        while (Instant.now().isBefore(deadline)) {
            T expected = look.at(theirs);
            if (Objects.equals(expected, look.at(ours))) {
                return expected;
            }
        }
        return same(look);
    }
}
