package towline;

import java.io.Serializable;
import java.util.Arrays;

/** A bean inside a bean. */
public final class Customer implements Serializable {
    private static final long serialVersionUID = 1;

    public String name;
    public boolean regular;

    @Override
    public String toString() {
        return Arrays.asList(name, regular).toString();
    }
}
