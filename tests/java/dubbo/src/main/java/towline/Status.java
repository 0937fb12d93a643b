package towline;

/** An enum. */
public enum Status {
    NEW,
    PAID,
    SHIPPED
}
