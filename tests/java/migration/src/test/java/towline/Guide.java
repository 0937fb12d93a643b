package towline;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** The text of docs/migration.md. */
final class Guide {
    private static final Path FILE = Path.of("../../../docs/migration.md");
    private static final String EXAMPLE_URL = "tcp://activemq:61616";

    private Guide() {}

    /** The first config file under a heading, with the URL of the reader's own broker. */
    static String config(String heading, String url) throws IOException {
        Pattern block = Pattern.compile("\n## " + Pattern.quote(heading) + "\n.*?```toml\n(.*?)```", Pattern.DOTALL);
        return block.matcher(Files.readString(FILE)).results().findFirst()
                .orElseThrow(() -> new AssertionError("the guide has no config under " + heading))
                .group(1).replace(EXAMPLE_URL, url);
    }
}
