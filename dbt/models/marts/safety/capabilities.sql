select model, benchmark, score, samples, task_version
from {{ source('raw', 'capabilities') }}
order by benchmark, model
