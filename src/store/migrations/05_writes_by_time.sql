-- Undo, the panel and the rule on repeats want only the latest writes.
CREATE INDEX writes_by_time ON writes (changed_at + skew);
