import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.ZKUtil;
import org.apache.zookeeper.ZooDefs;
import org.apache.zookeeper.ZooKeeper;
import org.apache.zookeeper.data.Stat;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/** A ZooKeeper server on loopback, which takes one order a connection from zookeeper.rs on a second port. */
final class ControlledZooKeeper {
    private static final int TICK_MILLIS = 250;
    private static final int LONGEST_SESSION_MILLIS = 120_000;

    private final ZooKeeperServer server;
    private final ZooKeeper client;

    private ControlledZooKeeper(InetSocketAddress address) throws Exception {
        File data = new File("data");
        server = new ZooKeeperServer(data, data, TICK_MILLIS);
        server.setMaxSessionTimeout(LONGEST_SESSION_MILLIS);
        ServerCnxnFactory.createFactory(address, 0).startup(server);
        client = new ZooKeeper("127.0.0.1:" + address.getPort(), LONGEST_SESSION_MILLIS, event -> {});
    }

    public static void main(String[] ports) throws Exception {
        InetAddress loopback = InetAddress.getByName("127.0.0.1");
        var zooKeeper = new ControlledZooKeeper(new InetSocketAddress(loopback, Integer.parseInt(ports[0])));
        try (var orders = new ServerSocket(Integer.parseInt(ports[1]), 0, loopback)) {
            System.out.println("listening for ZooKeeper clients");
            while (true) {
                try (Socket socket = orders.accept()) {
                    String[] order = new String(socket.getInputStream().readAllBytes(), UTF_8).split("\n", 3);
                    socket.getOutputStream().write(zooKeeper.answer(order[0], order[1], order[2]).getBytes(UTF_8));
                }
            }
        }
    }

    private String answer(String verb, String path, String data) throws InterruptedException {
        try {
            return "done\n" + obey(verb, path, data.getBytes(UTF_8));
        } catch (KeeperException.NoNodeException missing) {
            return "missing\n";
        } catch (KeeperException | IllegalArgumentException failure) {
            return "failed\n" + failure;
        }
    }

    private String obey(String verb, String path, byte[] data) throws KeeperException, InterruptedException {
        switch (verb) {
            case "children" -> {
                return String.join("\n", client.getChildren(path, false));
            }
            case "data" -> {
                byte[] found = client.getData(path, false, null);
                return found == null ? "" : new String(found, UTF_8);
            }
            case "owner" -> {
                Stat stat = new Stat();
                client.getData(path, false, stat);
                return Long.toString(stat.getEphemeralOwner());
            }
            case "put" -> put(path, data);
            case "delete" -> ZKUtil.deleteRecursive(client, path);
            case "expire" -> expireOthers();
            default -> throw new IllegalArgumentException(verb);
        }
        return "";
    }

    private void put(String path, byte[] data) throws KeeperException, InterruptedException {
        try {
            client.create(path, data, ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.PERSISTENT);
        } catch (KeeperException.NodeExistsException exists) {
            client.setData(path, data, -1);
        } catch (KeeperException.NoNodeException noParent) {
            put(path.substring(0, path.lastIndexOf('/')), new byte[0]);
            put(path, data);
        }
    }

    private void expireOthers() throws KeeperException, InterruptedException {
        for (long session : List.copyOf(server.getZKDatabase().getSessions())) {
            if (session != client.getSessionId()) {
                server.expire(session);
            }
        }
        // Requests are served in order, so this one's answer means that the sessions are gone.
        client.exists("/", false);
    }
}
