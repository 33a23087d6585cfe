-- The email addresses that have a message already, each followed by a line break.
ALTER TABLE outbox ADD COLUMN reached TEXT NOT NULL DEFAULT '';
DROP INDEX outbox_undelivered;
CREATE INDEX outbox_undelivered ON outbox (id) WHERE problem IS NOT NULL OR wake_at IS NOT NULL;

-- Each message to a target that people read moves this ahead, which tells a flood from a burst.
ALTER TABLE turns ADD COLUMN busy_until BIGINT NOT NULL DEFAULT 0;
