fn main() {
    sexton_steps::supervisor::main()
}
