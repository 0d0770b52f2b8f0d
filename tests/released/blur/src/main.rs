fn main() -> inbounds::Result<()> {
    let stream = inbounds::Device::from_env()?.stream()?;
    let (x, mut y) = (stream.upload([4], &[3.0, 6.0, 9.0, 12.0])?, stream.zeros([4])?);
    stream.launch(blur::blur, x.len().div_ceil(126), (&x, &mut y))?;
    println!("{:?}", stream.download(&y)?);
    Ok(())
}
