package towline;

/** A checked exception with a field of its own. */
public final class OrderException extends Exception {
    private static final long serialVersionUID = 1;

    public final int code;

    public OrderException(String message) {
        super(message);
        code = 42;
    }
}
