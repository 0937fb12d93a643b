package towline;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;

/** A file with one call id a line. Nothing is buffered, so it is whole even if the process is killed. */
final class Tally {
    /** Requests that arrived, whether or not their method ran. */
    static final Tally ATTEMPTS = new Tally("attempts");

    /** Calls whose method began. */
    static final Tally RUNS = new Tally("runs");

    private final FileOutputStream file;

    private Tally(String name) {
        try {
            file = new FileOutputStream(name, true);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    void add(String id) {
        try {
            file.write((id + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
