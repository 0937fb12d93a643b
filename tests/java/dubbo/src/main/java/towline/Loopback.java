package towline;

import java.lang.reflect.Field;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.BitSet;
import org.apache.dubbo.common.utils.NetUtils;

/** Keeps Dubbo on 127.0.0.1, and its files in the working folder. */
final class Loopback {
    /** 127.0.0.1 as one number. Dubbo refuses the usual spelling, or silently takes every interface instead. */
    static final String HOST = "2130706433";

    private Loopback() {}

    /** Call this before anything else of Dubbo's. */
    static void confine() throws ReflectiveOperationException {
        System.setProperty("DUBBO_IP_TO_BIND", HOST);
        System.setProperty("user.home", Path.of("").toAbsolutePath().toString());
        System.setProperty("dubbo.application.qos-enable", "false");
        System.setProperty("dubbo.application.logger", "slf4j");
        // Dubbo finds its own address by probing each interface, and has no setting that stops it.
        System.setProperty("dubbo.network.interface.ignored", ".*");
        preset("LOCAL_ADDRESS", InetAddress.getLoopbackAddress());
        preset("HOST_ADDRESS", HOST);
        preset("HOST_ADDRESS_V6", "");
        // It tries a port that it has not yet used by listening on every interface.
        BitSet everyPort = new BitSet();
        everyPort.set(0, 65_536);
        preset("USED_PORT", everyPort);
    }

    private static void preset(String name, Object value) throws ReflectiveOperationException {
        Field field = NetUtils.class.getDeclaredField(name);
        field.setAccessible(true);
        field.set(null, value);
    }
}
