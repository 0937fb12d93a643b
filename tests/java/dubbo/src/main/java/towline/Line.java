package towline;

import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Arrays;

/** A bean inside a list. */
public final class Line implements Serializable {
    private static final long serialVersionUID = 1;

    public String article;
    public int quantity;
    public BigDecimal price;

    @Override
    public String toString() {
        return Arrays.asList(article, quantity, price).toString();
    }
}
