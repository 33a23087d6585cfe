"""Uses semaphores and shared memory, and looks for the file that the test has put beside them."""

import errno
import multiprocessing
import os
from multiprocessing.shared_memory import SharedMemory

FLAGS = os.O_RDWR | os.O_NOFOLLOW


def change(name):
    memory = SharedMemory(name)
    memory.buf[0] = 7
    return 3


if __name__ == "__main__":
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        memory, total = SharedMemory(create=True, size=8), context.Value("i")
        with context.Pool(2) as pool:
            total.value = pool.apply(change, [memory.name])
        print(method, total.value, memory.buf[0])
        memory.unlink()

    theirs = f"/dev/shm/{os.environ['THEIRS']}"
    try:
        print(os.read(os.open(theirs, FLAGS), 9).decode())
    except FileNotFoundError:
        os.write(os.open(theirs, FLAGS | os.O_CREAT), b"mine")
        os.unlink(theirs)
        print("none of theirs")

    try:
        for number in range(1000):
            os.close(os.open(f"{theirs}.{number}", FLAGS | os.O_CREAT))
    except OSError as error:
        print("full" if error.errno == errno.ENOSPC else error)
    for made in range(number):
        os.unlink(f"{theirs}.{made}")
