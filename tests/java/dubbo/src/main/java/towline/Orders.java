package towline;

import java.util.Map;

/** The service for tests of the cluster. Attempts are counted by first argument, and so are the runs of an id. */
public interface Orders {
    /** Waits while the provider is stalled, and returns the provider's name. */
    String place(String id);

    /** Takes this long, and returns the provider's name. */
    String sleep(String id, int millis);

    /** Throws: the kind is "declared", "standard", "caused" or "undeclared". */
    String fail(String id, String kind, String message) throws OrderException;

    /** The provider's name, at once. */
    String who(String key);

    /** The parameters that this export of the service was given. */
    String export();

    /** The request's attachments as text. The response gets the attachment "served-by". */
    Map<String, String> attachments();
}
