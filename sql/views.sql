-- The rules by which `dmbpf report` counts, for both engines.

-- What was seen and what was estimated, in one shape. A row stands for n events, each with its bytes and ns.
CREATE OR REPLACE TEMPORARY VIEW seen_or_estimated AS
SELECT job, host, tracer, process_id, thread, op_id, op, within_op_id, role, part, flags, peer,
       end_ns - duration_ns AS start_ns, end_ns, bytes, duration_ns AS ns,
       (null_kinds >> 2) & 3 AS why_no_peer, false AS estimated, 1 AS n, 1 AS n_low, 1 AS n_high
FROM events
UNION ALL
SELECT job, host, tracer, process_id, thread, op_id, op, within_op_id, role, part, flags, peer,
       start_ns, end_ns, mean_bytes, mean_duration_ns,
       (null_kinds >> 4) & 3, true, count, count_low, count_high
FROM estimates;

-- Calls, bytes and seconds can be summed. To count nothing twice, keep those that are not nested, and only transfers' bytes.
CREATE OR REPLACE TEMPORARY VIEW activity AS
SELECT job, host, tracer, process_id, thread, op_id, op, role, peer, start_ns, end_ns, estimated, n, n_low, n_high,
       CASE WHEN part THEN 0 ELSE n END AS calls,
       CASE WHEN flags & 6 = 0 THEN n * coalesce(bytes, 0) ELSE 0 END AS bytes,
       CASE WHEN flags & 5 = 0 THEN n * ns / 1e9 ELSE 0 END AS seconds,
       part,
       flags & 6 = 0 AS succeeded,
       flags & 4 = 0 AND (bytes IS NOT NULL OR flags & 2 <> 0) AS measured,
       role NOT IN ('call', 'post_receive', 'complete')
           AND NOT (role IN ('send', 'receive', 'put', 'get') AND why_no_peer = 2) AS transfer,
       within_op_id IS NOT NULL
           AND (NOT part OR role IN ('host_to_device', 'device_to_host', 'device_to_device', 'host_to_host', 'copy', 'fill')) AS nested
FROM seen_or_estimated;

-- One row a process, with its world rank.
CREATE OR REPLACE TEMPORARY VIEW ranks AS
SELECT job, host, tracer, process_id, max(rank) AS rank, max(CASE WHEN rank IS NOT NULL THEN world END) AS world
FROM processes
GROUP BY job, host, tracer, process_id;

-- The tracers that missed something. Where unbounded, no estimate stands for it.
CREATE OR REPLACE TEMPORARY VIEW incomplete AS
SELECT job, host, tracer, bool_or(unbounded) AS unbounded
FROM (
    SELECT job, host, tracer, cause <> 'sampled' AS unbounded FROM gaps
    UNION ALL
    SELECT job, host, tracer, true FROM losses WHERE count > 0
) missing
GROUP BY job, host, tracer;

-- Each host's sums by function and kind of transfer.
CREATE OR REPLACE TEMPORARY VIEW totals AS
SELECT job, host, api, op, role, transfer, nested,
       sum(calls) AS calls, sum(n) AS events, sum(bytes) AS bytes, sum(seconds) AS seconds,
       sum(CASE WHEN estimated THEN bytes ELSE 0 END) AS estimated_bytes,
       sum(CASE WHEN part THEN 0 ELSE n_low END) AS calls_low,
       sum(CASE WHEN part THEN 0 ELSE n_high END) AS calls_high,
       bool_and(n_high IS NOT NULL AND NOT coalesce(unbounded, false)) AS bounded,
       bool_and(measured AND NOT estimated AND unbounded IS NULL) AS exact
FROM activity
JOIN (SELECT job, host, tracer, op_id, max(api) AS api FROM ops GROUP BY job, host, tracer, op_id) apis USING (job, host, tracer, op_id)
LEFT JOIN incomplete USING (job, host, tracer)
GROUP BY job, host, api, op, role, transfer, nested;
