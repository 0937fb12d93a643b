package towline;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** Holds threads while the file {@code stall} starts with "on". Each new content is printed once it is in force. */
final class Stall {
    private static final Path FILE = Path.of("stall");

    private String order = "";

    static Stall watch() {
        Stall stall = new Stall();
        Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(stall::look, 0, 50, TimeUnit.MILLISECONDS);
        return stall;
    }

    synchronized void pass() throws InterruptedException {
        while (order.startsWith("on")) {
            wait();
        }
    }

    private synchronized void look() {
        try {
            String latest = Files.exists(FILE) ? Files.readString(FILE) : "";
            if (!latest.equals(order)) {
                order = latest;
                notifyAll();
                System.out.println("stall " + order);
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
