import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Passes the first record with each id. A repeat has its original's key, so its partition too. Ids
 * are kept in two windows of a window store, which forgets a whole window without tombstones.
 */
final class Dedup implements Processor<byte[], Event, byte[], Event> {
  static final String STORE = "seen";
  static final long WINDOW_MS = 10_000;
  static final byte[] SEEN = {1};

  private ProcessorContext<byte[], Event> context;
  private WindowStore<Long, byte[]> seen;
  private long window;

  @Override
  public void init(ProcessorContext<byte[], Event> context) {
    this.context = context;
    seen = context.getStateStore(STORE);
  }

  @Override
  public void process(Record<byte[], Event> record) {
    Long id = record.value().id;
    window = Math.max(window, record.value().ts / WINDOW_MS * WINDOW_MS);
    if (seen.fetch(id, window) != null || seen.fetch(id, window - WINDOW_MS) != null) return;
    seen.put(id, SEEN, window);
    context.forward(record);
  }
}
