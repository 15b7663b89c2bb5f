-- Which jobs load each host's sockets, and where does TCP retransmit? These are the reports' flows.
SELECT host, job, sum(sent_bytes) AS sent_bytes, sum(received_bytes) AS received_bytes, sum(retransmits) AS retransmits,
       job NOT IN (SELECT job FROM losses WHERE count > 0) AS exact
FROM traffic
GROUP BY host, job
ORDER BY sent_bytes DESC, host, job;
