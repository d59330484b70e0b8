"""Communicators that a script made with mpi4py, and an MPI that lacks some calls."""

from test_process_faults import job


def test_a_script_hands_over_its_own_communicators():
    finished = job(
        """
        import threading
        from mpi4py import MPI

        world, flushed = MPI.COMM_WORLD, []

        class Watched(MPI.Intracomm):
            def Ibarrier(self):
                flushed.append(early._cell.value.operation is None)
                return super().Ibarrier()

        # Ranks 2 and 0 in that order, and rank 1 alone.
        part = Watched(world.Split(world.rank % 2, -world.rank))
        early = pf.asarray(HOST) + 1
        comm = pf.collective.from_mpi4py(part)
        assert flushed == [True] * (part.size > 1)
        assert (comm.rank, comm.size) == (part.rank, part.size)
        assert pf.collective.from_mpi4py(part) is comm
        total = comm.allreduce(early * world.rank)
        assert part.allreduce(world.rank) == [2, 1, 2][world.rank]
        assert total.tolist() == ((HOST + 1) * [2, 1, 2][world.rank]).tolist()
        assert comm.allgather(world.rank).tolist() == [[2, 0], [1], [2, 0]][world.rank]

        cart = world.Create_cart((1, 3), periods=(False, True))
        grid = pf.collective.from_mpi4py(cart).grid(cart.dims, cart.periods)
        row = grid.exchange_halos(pf.full((3, 3), cart.rank))[1].tolist()
        assert list(grid.coords) == cart.coords and (row[0], row[2]) == cart.Shift(1, 1)

        for refused in (MPI.COMM_NULL, "world"):
            try:
                sys.exit(pf.collective.from_mpi4py(refused))
            except (TypeError, ValueError) as error:
                assert "from_mpi4py takes" in str(error)

        before = set(threading.enumerate())
        for _ in range(3):
            brief = world.Dup()
            ours = pf.collective.from_mpi4py(brief)
            unread = ours.allreduce(1)
            brief.Free()
            assert int(unread) == 3
        for thread in set(threading.enumerate()) - before:
            if "progress" in thread.name:
                thread.join()
        try:
            sys.exit(ours.barrier() or "a freed communicator went on working")
        except pf.collective.CollectiveError:
            pass

        # A rank that ends is missed at once in each communicator, whichever it leaves first.
        both = pf.collective.world(), pf.collective.from_mpi4py(world)
        for comm in both if world.rank == 0 else ():
            try:
                comm.barrier()
            except pf.collective.CollectiveError as error:
                print(error)
        """,
        size=3,
    )
    assert finished.returncode == 0, finished.stdout
    assert finished.stdout.count("ended without making the call") == 2


def test_a_rank_that_raises_or_never_joins_is_reported():
    finished = job("""
        from mpi4py import MPI

        comm, unused = pf.collective.from_mpi4py(MPI.COMM_WORLD), MPI.COMM_WORLD.Dup()
        if comm.rank == 0:
            os.environ["PYFUSE_COLLECTIVE_TIMEOUT"] = "0.2"
            pf.collective.from_mpi4py(unused)
        comm.barrier()
    """)
    assert finished.returncode != 0
    cause = "rank 0 failed: CollectiveError: rank 0 waited 0.2 s for every rank to call from_mpi4py"
    assert cause in finished.stdout


def test_groups_are_set_up_without_the_calls_that_microsofts_mpi_lacks():
    """msmpi.dll exports neither, and mpi4py then raises NotImplementedError."""
    finished = job(
        """
        from mpi4py import MPI

        class Lacking(MPI.Intracomm):
            def Idup(self, *arguments):
                raise NotImplementedError

            Create_group = Idup

        MPI.COMM_WORLD = Lacking(MPI.COMM_WORLD)
        comm = pf.collective.world()
        assert type(comm._progress.transport._world) is Lacking
        assert comm.allgather(comm.rank).tolist() == [0, 1, 2, 3]
        three = comm.split(None if comm.rank == 1 else 0, [1, 0, 2, 0][comm.rank])
        if three:
            pair = three.split(three.rank // 2)
            assert pair.allgather(comm.rank).tolist() == ([2] if comm.rank == 2 else [3, 0])
            assert three.allgather(comm.rank).tolist() == [3, 0, 2]
            assert three.bcast(comm.rank, root=2).item() == 2
        os.write(1, b"[joined]")
        """,
        size=4,
    )
    assert finished.returncode == 0, finished.stdout
    assert finished.stdout.count("[joined]") == 4
