package towline;

import java.util.Map;
import java.util.TreeMap;
import org.apache.dubbo.rpc.RpcContext;

/** Implements {@link Orders}. */
public final class OrdersService implements Orders {
    private final String name;
    private final String export;
    private final Stall stall;

    OrdersService(String name, String export, Stall stall) {
        this.name = name;
        this.export = export;
        this.stall = stall;
    }

    @Override
    public String place(String id) {
        return run(id, stall::pass);
    }

    @Override
    public String sleep(String id, int millis) {
        return run(id, () -> Thread.sleep(millis));
    }

    @Override
    public String fail(String id, String kind, String message) throws OrderException {
        Tally.RUNS.add(id);
        switch (kind) {
            case "declared" -> throw new OrderException(message);
            case "standard" -> throw new IllegalArgumentException(message);
            case "caused" -> throw new IllegalStateException(message, new ArithmeticException("the cause"));
            // From another jar than the interface, so Dubbo turns it into text.
            case "undeclared" -> throw new org.yaml.snakeyaml.error.YAMLException(message);
            default -> throw new UnsupportedOperationException("no such kind: " + kind);
        }
    }

    @Override
    public String who(String key) {
        return name;
    }

    @Override
    public String export() {
        return export;
    }

    @Override
    public Map<String, String> attachments() {
        Map<String, String> texts = new TreeMap<>();
        RpcContext.getServerAttachment().getObjectAttachments().forEach((key, value) -> texts.put(key, "" + value));
        RpcContext.getServerContext().setAttachment("served-by", name);
        return texts;
    }

    private interface Pause {
        void take() throws InterruptedException;
    }

    private String run(String id, Pause pause) {
        Tally.RUNS.add(id);
        try {
            pause.take();
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
        return name;
    }
}
