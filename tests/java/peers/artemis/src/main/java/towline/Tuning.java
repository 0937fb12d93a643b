package towline;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.JournalType;

/** Gives an embedded Artemis the settings that `artemis create` writes for a new broker. */
final class Tuning {
    static final String ACCEPTOR_OPTIONS = "tcpSendBufferSize=1048576&tcpReceiveBufferSize=1048576&useEpoll=true";

    private static final String LIBRARY = "libartemis-native-64.so";
    private static final int BLOCK_BYTES = 4096;
    private static final int BLOCKS = 250;
    private static final int TRIES = 5;

    private Tuning() {}

    /** The working folder must be on `java.library.path`. */
    static void apply(Configuration configuration) throws IOException {
        try (InputStream library = Tuning.class.getResourceAsStream("/lib/linux-x86_64/" + LIBRARY)) {
            Files.copy(library, Path.of(LIBRARY), StandardCopyOption.REPLACE_EXISTING);
        }
        if (!AIOSequentialFileFactory.isSupported()) {
            throw new IllegalStateException("Artemis's fastest journal needs libaio, on x86-64");
        }
        configuration
                .setJournalType(JournalType.ASYNCIO)
                .setJournalPoolFiles(10)
                .setJournalMaxIO_AIO(4096)
                .setJournalBufferTimeout_AIO(syncNanos());
    }

    /** The time of a synced write, in the best of a few tries. */
    private static int syncNanos() throws IOException {
        long best = Long.MAX_VALUE;
        try (FileChannel file = FileChannel.open(
                Path.of("probe"), StandardOpenOption.CREATE, StandardOpenOption.WRITE, StandardOpenOption.DELETE_ON_CLOSE)) {
            for (int attempt = 0; attempt < TRIES; attempt++) {
                long start = System.nanoTime();
                for (int block = 0; block < BLOCKS; block++) {
                    file.write(ByteBuffer.allocate(BLOCK_BYTES), (long) block * BLOCK_BYTES);
                    file.force(false);
                }
                best = Math.min(best, System.nanoTime() - start);
            }
        }
        return Math.toIntExact(best / BLOCKS);
    }
}
