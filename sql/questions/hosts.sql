-- What does each host move, over all jobs? Summed over the hosts, these are the reports' movement.
SELECT host, api, role, count(DISTINCT job) AS jobs, sum(events) AS transfers, sum(bytes) AS bytes,
       sum(estimated_bytes) AS estimated_bytes,
       bool_and(exact) AND host NOT IN (SELECT host FROM incomplete) AS exact
FROM totals
WHERE transfer
GROUP BY host, api, role
ORDER BY bytes DESC, host, api, role;
