package towline;

import java.sql.Timestamp;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.util.List;
import java.util.UUID;

/** Implements {@link Extras}. */
public final class ExtrasService implements Extras {
    @Override
    public String describe(
            Timestamp timestamp,
            Instant instant,
            LocalTime time,
            OffsetDateTime offset,
            ZonedDateTime zoned,
            Duration duration,
            UUID uuid) {
        return List.of(timestamp.toInstant(), instant, time, offset, zoned, duration, uuid).toString();
    }

    @Override
    public Object unserializable() {
        return this;
    }
}
