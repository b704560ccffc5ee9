import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.state.WindowStore;

/**
 * Passes the first record with each id, after a repartition by id. A value is a time, an amount and
 * `k`.
 *
 * <p>It keeps two windows of ids, as {@link Dedup} does. But one upstream task may be far behind
 * another, so windows are not of event time: the next begins, and the older is forgotten, once the
 * watermark has passed every record in the older.
 */
final class RegroupedDedup extends Stage {
  private WindowStore<Long, byte[]> seen;
  private long window = Dedup.WINDOW_MS, latestMs, olderLatestMs;

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    super.init(context);
    seen = context.getStateStore(Dedup.STORE);
    try (var restored = seen.all()) {
      // The store does not say how late in event time its ids are, which only a restart needs.
      if (restored.hasNext()) throw new UnsupportedOperationException("this job can't restart");
    }
  }

  @Override
  protected void add(byte[] key, byte[] value) {
    Long id = Packed.at(key, 0);
    if (seen.fetch(id, window) != null || seen.fetch(id, window - Dedup.WINDOW_MS) != null) return;
    seen.put(id, Dedup.SEEN, window);
    latestMs = Math.max(latestMs, Packed.at(value, 0));
    Json.Fields row =
        o -> o.put("id", id).put("k", Packed.after(value, 2)).put("amount", Packed.at(value, 1));
    emit(null, Json.object(row));
  }

  @Override
  protected void advance(long previous) {
    if (watermark <= olderLatestMs) return;
    window += Dedup.WINDOW_MS;
    olderLatestMs = latestMs;
  }
}
