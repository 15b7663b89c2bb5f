-- In which functions does each job spend its time? These are the report's ops.
SELECT job, api, op, sum(calls) AS calls, sum(bytes) AS bytes, sum(seconds) AS seconds,
       bool_and(exact) AND job NOT IN (SELECT job FROM incomplete) AS exact
FROM totals
GROUP BY job, api, op
ORDER BY seconds DESC, job, op;
