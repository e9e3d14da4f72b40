"""Runs the MPI example with 3 ranks on loopback. Without MPI it is skipped, unless SIMSHEAF_REQUIRE_MPI is set."""

import os
import shutil
import subprocess
import unittest

from example_case import BUILD, ExampleCase

PROGRAM = BUILD / "examples" / "mpi_search"
# Other implementations pass over these.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_plm_rsh_agent": "",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def require_mpi(test: unittest.TestCase) -> None:
    if not PROGRAM.exists() or not shutil.which("mpirun"):
        reason = "mpi_search needs mpicc to build and mpirun to run"
        if os.environ.get("SIMSHEAF_REQUIRE_MPI"):
            test.fail(f"SIMSHEAF_REQUIRE_MPI is set, but {reason}")
        test.skipTest(reason)


class Cpu(ExampleCase):
    def test_three_ranks_give_the_answers_of_one_process(self) -> None:
        require_mpi(self)
        result = subprocess.run(
            ["mpirun", "-n", "3", PROGRAM],
            env={**os.environ, **OPEN_MPI, "SIMSHEAF_BACKEND": self.backend},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertRegex(result.stdout, r"^ranks: 3\n200 queries: the same answers .*\n2000 edges: the energy, [1-9]")


class Cuda(Cpu):
    backend = "cuda"


class Wgpu(Cpu):
    backend = "wgpu"


if __name__ == "__main__":
    unittest.main()
