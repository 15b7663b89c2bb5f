-- Which host is always late? The others wait for a late rank, and it waits for nobody, so it has the
-- least share of its time in calls. That needs no common clock. A host is late in a job when its least
-- share is 5 points under that of every other host. Jobs on one host, or with lost events, are left out.
WITH threads AS (
    SELECT job, host, tracer, process_id, sum(seconds) AS seconds, min(start_ns) AS start_ns, max(end_ns) AS end_ns
    FROM activity
    WHERE NOT nested AND job NOT IN (SELECT job FROM losses WHERE count > 0)
    GROUP BY job, host, tracer, process_id, thread
), busiest AS (
    SELECT job, host, tracer, process_id, max(seconds) AS seconds, min(start_ns) AS first_ns, max(end_ns) AS last_ns
    FROM threads
    GROUP BY job, host, tracer, process_id
), shares AS (
    -- Time that was neither probed nor estimated may have been spent in calls.
    SELECT job, host, world, (last_ns - first_ns) / 1e9 AS span, seconds,
           sum(CASE WHEN cause <> 'sampled' THEN greatest(least(end_ns, last_ns) - greatest(start_ns, first_ns), 0) ELSE 0 END) / 1e9 AS unseen
    FROM busiest
    JOIN ranks USING (job, host, tracer, process_id)
    LEFT JOIN gaps USING (job, host, tracer, process_id)
    WHERE rank IS NOT NULL AND last_ns > first_ns
    GROUP BY job, host, tracer, process_id, world, first_ns, last_ns, seconds
), hosts AS (
    SELECT job, world, host, min(seconds / span) AS low, min((seconds + unseen) / span) AS high, max(span) AS span
    FROM shares
    GROUP BY job, world, host
), margins AS (
    SELECT job, host, span, count(*) OVER (PARTITION BY job, world) AS hosts,
           CASE WHEN low = min(low) OVER (PARTITION BY job, world)
                THEN lead(low) OVER (PARTITION BY job, world ORDER BY low, host) - high END AS margin
    FROM hosts
)
SELECT host, count(DISTINCT job) AS jobs, count(DISTINCT CASE WHEN margin >= 0.05 THEN job END) AS late_in,
       sum(CASE WHEN margin >= 0.05 THEN margin * span ELSE 0 END) AS estimated_seconds_lost
FROM margins
WHERE hosts > 1
GROUP BY host
ORDER BY late_in DESC, estimated_seconds_lost DESC, host;
