-- Which jobs moved the most? Calls, bytes and seconds are the report's total.
SELECT job, count(DISTINCT host) AS hosts, sum(calls) AS calls,
       sum(CASE WHEN transfer THEN bytes ELSE 0 END) AS bytes, sum(seconds) AS seconds,
       sum(calls_low) AS calls_low, CASE WHEN bool_and(bounded) THEN sum(calls_high) END AS calls_high,
       bool_and(exact) AND job NOT IN (SELECT job FROM incomplete) AS exact
FROM totals
WHERE NOT nested
GROUP BY job
ORDER BY bytes DESC, job;
