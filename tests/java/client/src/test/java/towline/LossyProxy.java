package towline;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.activemq.command.CommandTypes;

/** Relays OpenWire on loopback, and on request loses a reply of the broker's and cuts the client off. */
final class LossyProxy implements AutoCloseable {
    /** What happens after the broker has replied, while the client still waits. */
    interface Meanwhile {
        void run() throws Exception;
    }

    private record Loss(Meanwhile meanwhile, CompletableFuture<Void> done) {}

    private final ServerSocket listener = new ServerSocket(0, 0, InetAddress.getByName("127.0.0.1"));
    private final AtomicReference<Loss> nextLoss = new AtomicReference<>();
    private final int brokerPort;
    private final ExecutorService threads;

    LossyProxy(int brokerPort, ExecutorService threads) throws IOException {
        this.brokerPort = brokerPort;
        this.threads = threads;
        threads.submit(() -> {
            while (true) {
                Socket client = listener.accept();
                threads.submit(() -> relay(client));
            }
        });
    }

    int port() {
        return listener.getLocalPort();
    }

    /** The result is complete once the reply is lost, and fails if {@code meanwhile} does. */
    Future<Void> loseNextReply(Meanwhile meanwhile) {
        Loss loss = new Loss(meanwhile, new CompletableFuture<>());
        nextLoss.set(loss);
        return loss.done();
    }

    private Void relay(Socket client) throws IOException {
        try (client; Socket broker = new Socket(listener.getInetAddress(), brokerPort)) {
            client.setTcpNoDelay(true);
            broker.setTcpNoDelay(true);
            threads.submit(() -> client.getInputStream().transferTo(broker.getOutputStream()));
            DataInputStream replies = new DataInputStream(new BufferedInputStream(broker.getInputStream()));
            while (true) {
                byte[] frame = replies.readNBytes(replies.readInt());
                boolean isReply = frame[0] == CommandTypes.RESPONSE || frame[0] == CommandTypes.INTEGER_RESPONSE;
                Loss loss = isReply ? nextLoss.getAndSet(null) : null;
                if (loss != null) {
                    return suffer(loss);
                }
                ByteBuffer sized = ByteBuffer.allocate(Integer.BYTES + frame.length).putInt(frame.length).put(frame);
                client.getOutputStream().write(sized.array());
            }
        }
    }

    private static Void suffer(Loss loss) {
        try {
            loss.meanwhile().run();
            loss.done().complete(null);
        } catch (Exception | AssertionError failure) {
            loss.done().completeExceptionally(failure);
        }
        return null;
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }
}
