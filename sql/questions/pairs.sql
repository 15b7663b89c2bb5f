-- Between which hosts do messages flow? These are the reports' pairs, by where the ranks ran.
-- The receiver is NULL where it was not traced or is not known.
WITH sent AS (
    SELECT job, host, world, peer AS rank, sum(n) AS messages, sum(bytes) AS bytes,
           bool_and(measured AND NOT estimated) AS exact
    FROM activity JOIN ranks USING (job, host, tracer, process_id)
    WHERE role = 'send' AND transfer AND succeeded
    GROUP BY job, host, world, peer
), places AS (
    SELECT job, world, rank, max(host) AS receiver FROM ranks GROUP BY job, world, rank
)
SELECT host AS sender, receiver, count(DISTINCT job) AS jobs, sum(messages) AS messages, sum(bytes) AS bytes,
       bool_and(exact) AND host NOT IN (SELECT host FROM incomplete) AS exact
FROM sent LEFT JOIN places USING (job, world, rank)
GROUP BY host, receiver
ORDER BY bytes DESC, sender, receiver NULLS LAST;
